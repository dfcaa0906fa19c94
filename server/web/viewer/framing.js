// How closely a view looks at first.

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
/** A window with a shorter side shows things smaller, down to this share, so that the pilot still sees what is near. */
const ROOMY_PX = 600;
const CRAMPED_SHARE = 0.65;
/** A large body that is gone to has a radius of this share of the view's shorter side. */
const LANDMARK_SHARE = 0.12;
const LANDMARK_M_MIN = 20;

/**
 * In pixels for each metre.
 *
 * @param {Body | null} ship
 */
export function cockpitScaleOf(ship) {
  return roomyScaleOf(ship) * clamp(Math.min(innerWidth, innerHeight) / ROOMY_PX, CRAMPED_SHARE, 1);
}

/**
 * One at which a body is seen whole, with what is round it.
 *
 * @param {Body} body
 * @param {number} sidePx The view's shorter side.
 */
export function framingScaleOf(body, sidePx) {
  const isLarge = body.radiusM >= LANDMARK_M_MIN || body.gravityM3S2 !== null;
  return isLarge ? (LANDMARK_SHARE * sidePx) / body.radiusM : cockpitScaleOf(body);
}

/** @param {Body | null} ship */
function roomyScaleOf(ship) {
  if (!ship) return SHIP_PX / USUAL_RADIUS_M;
  const { carrier, radiusM } = ship;
  // All of the carrier, unless the player would be lost in it.
  if (carrier) return clamp(CARRIER_PX / carrier.radiusM, PASSENGER_PX_MIN / radiusM, SHIP_PX / radiusM);
  return (roleOf(ship, true) === "crew" ? PASSENGER_PX_MIN : isBuilt(ship) ? BUILT_PX : SHIP_PX) / radiusM;
}
