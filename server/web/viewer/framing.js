// How closely the cockpit looks at first.

import { isBuilt } from "./draw/built.js";
import { roleOf } from "./game.js";
import { clamp } from "./maths.js";

/** @import { Body } from "../client/index.js" */

/** Radii in the picture. A built ship's must be large enough to show its rooms. */
const SHIP_PX = 14;
const BUILT_PX = 110;
const CARRIER_PX = 270;
const PASSENGER_PX_MIN = 6;
/** For a player who has no ship yet. */
const USUAL_RADIUS_M = 5;

/**
 * In pixels for each metre.
 *
 * @param {Body | null} ship
 */
export function cockpitScaleOf(ship) {
  if (!ship) return SHIP_PX / USUAL_RADIUS_M;
  const { carrier, radiusM } = ship;
  // All of the carrier, unless the player would be lost in it.
  if (carrier) return clamp(CARRIER_PX / carrier.radiusM, PASSENGER_PX_MIN / radiusM, SHIP_PX / radiusM);
  return (roleOf(ship, true) === "crew" ? PASSENGER_PX_MIN : isBuilt(ship) ? BUILT_PX : SHIP_PX) / radiusM;
}
