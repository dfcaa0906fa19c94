// Control allocation, as regularised least squares with each throttle from 0 to 1.
//
// Whatever the number of thrusters, the dual problem has three unknowns. Newton's method solves that.

import { clamp } from "./motion.js";

/** @typedef {[x: number, y: number, turn: number]} Effect */

/** What fuel counts for beside an error. It picks the most even throttles of those that would do. */
const THRIFT = 1e-5;
const NEWTON_STEPS_MAX = 32;
const HALVINGS_MAX = 32;

/** @type {(a: Effect, b: Effect) => number} */
export const along = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

/** @type {(a: Effect, b: Effect, factor: number) => Effect} */
export const addScaled = (a, b, factor) => [a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor];

/** @type {(a: Effect, factor: number) => Effect} */
const scaled = (a, factor) => [a[0] * factor, a[1] * factor, a[2] * factor];

/** @type {(a: Effect, b: Effect) => Effect} */
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

/**
 * Cramer's rule.
 *
 * @param {[Effect, Effect, Effect]} columns
 * @param {Effect} wanted
 */
function solve([a, b, c], wanted) {
  return scaled(
    [along(cross(b, c), wanted), along(cross(c, a), wanted), along(cross(a, b), wanted)],
    1 / along(cross(a, b), c),
  );
}

/**
 * The throttles that come nearest to what is `wanted`, when an error in the turn counts `turnWeight` times.
 *
 * @param {Effect[]} effects
 * @param {Effect} wanted
 * @param {number} turnWeight
 */
export function allocate(effects, wanted, turnWeight) {
  /** @type {(it: Effect) => Effect} */
  const weighted = (it) => [it[0], it[1], it[2] * turnWeight];
  const all = effects.map(weighted).map((effect) => {
    const size = Math.sqrt(along(effect, effect));
    return { unit: scaled(effect, size > 0 ? 1 / size : 0), size };
  });
  const [demand, thrift] = [weighted(wanted), THRIFT * all.reduce((sum, it) => sum + it.size, 0)];
  const potential = (/** @type {Effect} */ dual) => {
    let sum = 0;
    for (const { unit, size } of all) {
      const asked = along(unit, dual);
      sum += size * clamp(asked, 0, 1) * (asked - clamp(asked, 0, 1) / 2);
    }
    return sum + (thrift * along(dual, dual)) / 2 - along(demand, dual);
  };
  /** @type {Effect} */
  let dual = [0, 0, 0];
  for (let round = 0; round < NEWTON_STEPS_MAX; round++) {
    let gradient = addScaled(scaled(dual, thrift), demand, -1);
    /** @type {[Effect, Effect, Effect]} */
    const hessian = [
      [thrift, 0, 0],
      [0, thrift, 0],
      [0, 0, thrift],
    ];
    for (const { unit, size } of all) {
      const asked = along(unit, dual);
      gradient = addScaled(gradient, unit, size * clamp(asked, 0, 1));
      if (asked < 0 || asked >= 1) continue;
      for (const at of /** @type {const} */ ([0, 1, 2])) hessian[at] = addScaled(hessian[at], unit, size * unit[at]);
    }
    if (along(gradient, gradient) <= 1e-14 * along(demand, demand)) break;
    const before = potential(dual);
    let [step, halvings] = [solve(hessian, gradient), 0];
    while (!(potential(addScaled(dual, step, -1)) < before - 0.25 * along(gradient, step))) {
      if (++halvings === HALVINGS_MAX) break;
      step = scaled(step, 0.5);
    }
    if (halvings === HALVINGS_MAX) break;
    dual = addScaled(dual, step, -1);
  }
  return all.map(({ unit }) => clamp(along(unit, dual), 0, 1));
}
