// What a body falls round, and along which path.

import { cheapest, relative } from "./maths.js";

/** @import { Body } from "../client/index.js" */

/**
 * A conic round a primary.
 *
 * @typedef {object} Orbit
 * @property {Body} primary
 * @property {number} parameterM The distance a quarter turn from the nearest point.
 * @property {number} eccentricity
 * @property {number} nearestRad The direction of the nearest point.
 * @property {number} distanceM How far out the body is now.
 */

/** The sources of gravity in view, each with the reach within which its own pull counts the most. */
export class Gravity {
  /** @type {Map<Body, number>} Heaviest first. */
  reachesM = new Map();

  /** @param {Body[]} sources */
  constructor(sources) {
    for (const source of sources.toSorted((a, b) => pull(b) - pull(a))) {
      const primary = this.primaryOf(source);
      const reachM = primary ? relative(source, primary).distanceM * (pull(source) / pull(primary)) ** 0.4 : Infinity;
      this.reachesM.set(source, reachM);
    }
  }

  /** @param {Body} body */
  primaryOf(body) {
    const holds = (/** @type {[Body, number]} */ [source, reachM]) =>
      source !== body && pull(source) >= pull(body) && relative(body, source).distanceM <= reachM;
    return cheapest(this.reachesM, (it) => (holds(it) ? Math.min(it[1], Number.MAX_VALUE) : Infinity))?.[0] ?? null;
  }

  /**
   * @param {Body} body
   * @returns {Orbit | null}
   */
  orbitOf(body) {
    const primary = this.primaryOf(body);
    if (!primary) return null;
    const { xM, yM, vxMS, vyMS, distanceM } = relative(body, primary);
    const [muM3S2, sweepM2S] = [pull(primary) + pull(body), xM * vyMS - yM * vxMS];
    const [ex, ey] = [(vyMS * sweepM2S) / muM3S2 - xM / distanceM, (-vxMS * sweepM2S) / muM3S2 - yM / distanceM];
    const parameterM = sweepM2S ** 2 / muM3S2;
    // A straight fall has no conic to speak of.
    if (!(parameterM > distanceM * 1e-4)) return null;
    return { primary, parameterM, eccentricity: Math.hypot(ex, ey), nearestRad: Math.atan2(ey, ex), distanceM };
  }

  /** @param {Body} body */
  accelerationOf(body) {
    let [xMS2, yMS2] = [0, 0];
    for (const source of this.reachesM.keys()) {
      const { xM, yM, distanceM } = relative(source, body);
      if (distanceM === 0) continue;
      xMS2 += (pull(source) * xM) / distanceM ** 3;
      yMS2 += (pull(source) * yM) / distanceM ** 3;
    }
    return { xMS2, yMS2 };
  }
}

/** @param {Body} body */
function pull(body) {
  return body.gravityM3S2 ?? 0;
}
