// One body's pull on another.

/** @import { Body } from "./body.js" */

/**
 * A body as gravity sees it. To ask what a burn would do, give `{ ...body, vxMS, vyMS }`.
 *
 * @typedef {Pick<Body, "id" | "place" | "vxMS" | "vyMS" | "radiusM" | "coreM" | "gravityM3S2" | "gravityScale">} PointMass
 */

/** @typedef {Pick<Body, "coreM" | "gravityM3S2" | "gravityScale">} Attractor */

/**
 * What the offset of a source from a point is multiplied by to give its pull there. Within its core the pull falls
 * to zero, as in a uniform ball.
 *
 * @param {Attractor} source
 * @param {number} xM
 * @param {number} yM
 * @param {number} cutoffMS2
 */
export function pullFactor({ gravityM3S2, coreM }, xM, yM, cutoffMS2) {
  const squareM2 = xM * xM + yM * yM;
  if (!gravityM3S2 || gravityM3S2 <= cutoffMS2 * squareM2 || squareM2 === 0) return 0;
  const outerM2 = Math.max(squareM2, coreM * coreM);
  return gravityM3S2 / (outerM2 * Math.sqrt(outerM2));
}

/**
 * The strength of the pull between two bodies, as it bends their motion against each other.
 *
 * @param {Attractor} one
 * @param {Attractor} other
 */
export function mutualM3S2(one, other) {
  return one.gravityScale * (other.gravityM3S2 ?? 0) + other.gravityScale * (one.gravityM3S2 ?? 0);
}
