// The sources of gravity in one frame: what a body falls round, its orbit, and its path ahead.

import { orbitRound } from "./orbit.js";
import { forecast } from "./path.js";
import { pullFactor } from "./pull.js";

/** @import { Frame } from "./frame.js" */
/** @import { Place } from "./place.js" */
/** @import { PointMass } from "./pull.js" */

/**
 * It reads its bodies as they are when it is asked, so make a new one only when sources come or go.
 *
 * @template {PointMass} Source
 */
export class Sources {
  #cutoffMS2;

  /**
   * @param {Iterable<Source>} bodies Those that attract are kept.
   * @param {number} cutoffMS2 A pull that is under this is left out.
   */
  constructor(bodies, cutoffMS2) {
    /** @type {Source[]} */
    this.all = [];
    for (const body of bodies) if (body.gravityM3S2) this.all.push(body);
    this.#cutoffMS2 = cutoffMS2;
  }

  /**
   * Those in view.
   *
   * @param {Frame} frame
   */
  static of(frame) {
    return new Sources(frame.bodies.values(), frame.gravityCutoffMS2);
  }

  /**
   * Their pull at a point.
   *
   * @param {Place} place
   */
  pullAt(place) {
    const sum = { xMS2: 0, yMS2: 0 };
    for (const source of this.all) {
      const { xMS2, yMS2 } = this.#pull(source, { place });
      sum.xMS2 += xMS2;
      sum.yMS2 += yMS2;
    }
    return sum;
  }

  /**
   * The source that a body falls round. Of any two that are heavier and in range, it is the one whose pull the other
   * disturbs less, which is Laplace's test for a sphere of influence.
   *
   * @param {PointMass} body
   */
  primaryOf(body) {
    /** @type {(source: PointMass, other: PointMass) => number} */
    const disturbance = (source, other) => {
      const [own, ours, theirs] = [this.#pull(source, body), this.#pull(other, body), this.#pull(other, source)];
      const [xMS2, yMS2] = [
        ours.xMS2 - theirs.xMS2 * source.gravityScale,
        ours.yMS2 - theirs.yMS2 * source.gravityScale,
      ];
      return (xMS2 * xMS2 + yMS2 * yMS2) / (own.xMS2 * own.xMS2 + own.yMS2 * own.yMS2);
    };
    /** @type {Source | null} */
    let best = null;
    for (const source of this.all) {
      const [{ xMS2, yMS2 }, excessM3S2] = [
        this.#pull(source, body),
        Number(source.gravityM3S2) - (body.gravityM3S2 ?? 0),
      ];
      // Of two equal masses the older is the primary, so that neither is the other's and its own.
      const isEligible = (excessM3S2 > 0 || (excessM3S2 === 0 && source.id < body.id)) && (xMS2 !== 0 || yMS2 !== 0);
      if (isEligible && (!best || disturbance(source, best) < disturbance(best, source))) best = source;
    }
    return best;
  }

  /**
   * @param {PointMass} source
   * @param {{ place: Place }} on
   */
  #pull(source, { place }) {
    const [xM, yM] = [source.place.xFrom(place), source.place.yFrom(place)];
    const factor = pullFactor(source, xM, yM, this.#cutoffMS2);
    return { xMS2: xM * factor, yMS2: yM * factor };
  }

  /**
   * The orbit that a body would keep round its primary if nothing else pulled, or null if nothing draws it in.
   *
   * @param {PointMass} body
   */
  orbitOf(body) {
    const primary = body.gravityScale > 0 ? this.primaryOf(body) : null;
    return primary && orbitRound(primary, body);
  }

  /**
   * Where a body goes in the next `durationS`, as all the sources pull it and each other.
   *
   * @param {PointMass} body
   * @param {number} durationS
   */
  pathOf(body, durationS) {
    return forecast(body, this.all, this.primaryOf(body), this.#cutoffMS2, durationS);
  }
}
