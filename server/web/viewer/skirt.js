// Getting round a large body that is close by, such as the station from which a transfer sets out. No conic can do
// that, since the way to the moon may lead straight through it.

import { TAU, cheapest } from "./maths.js";

/** @import { Point } from "../client/index.js" */
/** @import { Mover } from "./transfer.js" */

/**
 * @typedef {object} Obstacle
 * @property {number} radiusM
 * @property {(pointM: Point, afterS: number) => number} gapM From a point to its surface, once it has spun for a while.
 */

/** A ship keeps this far from all that the body could sweep as it spins, and aims for twice as far. */
const MARGIN_M = 12;
const SPEED_M_S = 25;
/** A route's own swerves can miss a body whose surface is further away. */
export const SKIRTED_M_MAX = 200;
const LOOKOUT_S = 8;
const STEP_S = 0.2;
/** From between a body's arms, so many ways out are tried, each for so long. */
const WAYS_OUT = 24;
const WAY_OUT_S = 4;

/**
 * Where a ship would be after each step, if it began with a burn.
 *
 * @param {Mover} ship
 * @param {Point} burnMS
 * @param {number} thrustMS2
 * @param {number} durationS
 * @returns {Point[]}
 */
function track({ xM, yM, vxMS, vyMS }, burnMS, thrustMS2, durationS) {
  const burnS = Math.max(Math.hypot(...burnMS) / thrustMS2, STEP_S);
  return Array.from({ length: Math.round(durationS / STEP_S) }, (_, step) => {
    const share = Math.min(((step + 0.5) * STEP_S) / burnS, 1);
    xM += (vxMS + share * burnMS[0]) * STEP_S;
    yM += (vyMS + share * burnMS[1]) * STEP_S;
    return [xM, yM];
  });
}

/**
 * @param {Mover} ship
 * @param {number} rad
 * @returns {Point}
 */
function burnTowards({ vxMS, vyMS }, rad) {
  return [SPEED_M_S * Math.cos(rad) - vxMS, SPEED_M_S * Math.sin(rad) - vyMS];
}

/**
 * The burn that gets a ship furthest out from between a body's arms, of those that keep best clear of them.
 *
 * @param {Mover} ship
 * @param {Obstacle} obstacle
 * @param {number} thrustMS2
 */
function wayOut(ship, { gapM }, thrustMS2) {
  const burns = Array.from({ length: WAYS_OUT }, (_, at) => burnTowards(ship, (TAU * at) / WAYS_OUT));
  return cheapest(burns, (burnMS) =>
    track(ship, burnMS, thrustMS2, WAY_OUT_S).reduce((cost, pointM, step) => {
      const lackM = Math.max(ship.radiusM + MARGIN_M - gapM(pointM, (step + 1) * STEP_S), 0);
      return cost + lackM ** 2 - Math.hypot(...pointM);
    }, 0),
  );
}

/**
 * The burn that is wanted if that misses a body, or else one that leads round it on the nearer side.
 *
 * @param {Mover} ship As seen from the body.
 * @param {Obstacle} obstacle
 * @param {Point} burnMS
 * @param {number} thrustMS2
 * @returns {Point}
 */
export function skirt(ship, obstacle, burnMS, thrustMS2) {
  const { xM, yM, vxMS, vyMS } = ship;
  const [distanceM, sweptM] = [Math.hypot(xM, yM), obstacle.radiusM + ship.radiusM];
  if (distanceM < sweptM) return wayOut(ship, obstacle, thrustMS2) ?? burnMS;
  const floorM = Math.min(sweptM + MARGIN_M, distanceM);
  if (track(ship, burnMS, thrustMS2, LOOKOUT_S).every((pointM) => Math.hypot(...pointM) >= floorM)) return burnMS;
  const side = xM * (vyMS + burnMS[1]) - yM * (vxMS + burnMS[0]) < 0 ? -1 : 1;
  // From straight outwards: along the tangent from afar, and more and more outwards from near by.
  const share = distanceM / (sweptM + 2 * MARGIN_M);
  const offRad = share > 1 ? Math.PI - Math.asin(1 / share) : (Math.PI / 2) * share ** 4;
  return burnTowards(ship, Math.atan2(yM, xM) + side * offRad);
}
