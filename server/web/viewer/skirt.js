// Getting round a large body that is close by, such as the station from which a transfer sets out. No conic can do
// that, since the way to the moon may lead straight through it.

/** @import { Point } from "../client/index.js" */
/** @import { Mover } from "./transfer.js" */

/** A ship keeps this far from all that the body could sweep as it spins, and aims for twice as far. */
const MARGIN_M = 12;
const SPEED_M_S = 25;
/** A route's own swerves can miss a body whose surface is further away. */
export const SKIRTED_M_MAX = 200;
const LOOKOUT_S = 8;
const STEP_S = 0.1;

/**
 * Whether a burn would take a ship to within a distance of the origin, or nearer if it is within that already.
 *
 * @param {Mover} ship
 * @param {Point} burnMS
 * @param {number} thrustMS2
 * @param {number} distanceM
 */
function runsInto({ xM, yM, vxMS, vyMS }, burnMS, thrustMS2, distanceM) {
  const burnS = Math.max(Math.hypot(...burnMS) / thrustMS2, STEP_S);
  const floorM = Math.min(distanceM, Math.hypot(xM, yM));
  for (let timeS = STEP_S / 2; timeS < LOOKOUT_S; timeS += STEP_S) {
    const share = Math.min(timeS / burnS, 1);
    xM += (vxMS + share * burnMS[0]) * STEP_S;
    yM += (vyMS + share * burnMS[1]) * STEP_S;
    if (Math.hypot(xM, yM) < floorM) return true;
  }
  return false;
}

/**
 * The burn that is wanted if that misses a body, or else one that leads round it on the nearer side.
 *
 * @param {Mover} ship As seen from the body.
 * @param {number} radiusM The body's.
 * @param {Point} burnMS
 * @param {number} thrustMS2
 * @returns {Point}
 */
export function skirt(ship, radiusM, burnMS, thrustMS2) {
  const { xM, yM, vxMS, vyMS } = ship;
  const clearM = radiusM + ship.radiusM + MARGIN_M;
  if (!runsInto(ship, burnMS, thrustMS2, clearM)) return burnMS;
  const side = xM * (vyMS + burnMS[1]) - yM * (vxMS + burnMS[0]) < 0 ? -1 : 1;
  // From straight outwards: along the tangent from afar, and more and more outwards from within.
  const share = Math.hypot(xM, yM) / (clearM + MARGIN_M);
  const offRad = share > 1 ? Math.PI - Math.asin(1 / share) : (Math.PI / 2) * share ** 4;
  const rad = Math.atan2(yM, xM) + side * offRad;
  return [SPEED_M_S * Math.cos(rad) - vxMS, SPEED_M_S * Math.sin(rad) - vyMS];
}
