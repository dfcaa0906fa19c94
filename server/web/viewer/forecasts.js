// The paths ahead of the few bodies that the player is looking at. One can take many milliseconds, so each is kept for
// as long as its body follows it.

import { relative } from "./maths.js";

/** @import { Body, Orbit, Path, Sources } from "../client/index.js" */

/** A path is worked out again after this long, so that its end moves on and a small push shows in the end. */
const AGE_S_MAX = 1;
/** Or when its body's velocity is off by this share. */
const DRIFT_SHARE_MAX = 1e-5;
/** But they take at most this share of the page's time. */
const TIME_SHARE_MAX = 0.1;
/** An open path is drawn for as long as the body would take to go this many times its distance. */
const REACH = 30;

export class Forecasts {
  /** @type {WeakMap<Body, { path: Path, madeS: number, restsUntilMs: number }>} */
  #kept = new WeakMap();

  /**
   * A body's path for about a lap, and how far along that it is.
   *
   * @param {Body} body
   * @param {Orbit} orbit
   * @param {Sources<Body>} sources
   * @param {number} nowS
   */
  of(body, orbit, sources, nowS) {
    const { vxMS, vyMS, distanceM, speedMS } = relative(body, orbit.primary);
    const [kept, startMs] = [this.#kept.get(body), performance.now()];
    const ageS = kept ? nowS - kept.madeS : Infinity;
    const expected = kept?.path.primary === orbit.primary && kept.path.at(ageS);
    if (kept && expected) {
      const isOnIt = Math.hypot(expected.vxMS - vxMS, expected.vyMS - vyMS) <= DRIFT_SHARE_MAX * speedMS;
      if ((isOnIt && ageS < AGE_S_MAX) || startMs < kept.restsUntilMs) return { path: kept.path, ageS };
    }
    const path = sources.pathOf(body, orbit.periodS ?? (REACH * distanceM) / speedMS);
    this.#kept.set(body, { path, madeS: nowS, restsUntilMs: startMs + (performance.now() - startMs) / TIME_SHARE_MAX });
    return { path, ageS: 0 };
  }
}
