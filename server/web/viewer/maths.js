// Small sums that several parts of the page need.

/** @import { Body } from "../client/index.js" */

export { clamp } from "../client/motion.js";

export const TAU = 2 * Math.PI;

/**
 * Goes smoothly from 0 at `from` to 1 at `to`.
 *
 * @param {number} value
 * @param {number} from
 * @param {number} to
 */
export function ramp(value, from, to) {
  const share = Math.min(Math.max((value - from) / (to - from), 0), 1);
  return share * share * (3 - 2 * share);
}

/**
 * A number from 0 to 1 that looks random, and is always the same for one whole number.
 *
 * @param {number} seed
 */
export function scatter(seed) {
  let bits = Math.imul(seed ^ (seed >>> 16), 0x45d9f3b);
  bits = Math.imul(bits ^ (bits >>> 16), 0x45d9f3b);
  return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
}

/**
 * Where `body` is and how it moves, as seen from `origin`.
 *
 * @param {Body} body
 * @param {Body} origin
 */
export function relative(body, origin) {
  const [xM, yM] = [body.place.xFrom(origin.place), body.place.yFrom(origin.place)];
  const [vxMS, vyMS] = [body.vxMS - origin.vxMS, body.vyMS - origin.vyMS];
  return { xM, yM, vxMS, vyMS, distanceM: Math.hypot(xM, yM), speedMS: Math.hypot(vxMS, vyMS) };
}

/**
 * @template T
 * @param {Iterable<T>} items
 * @param {(item: T) => number} cost Infinity rules an item out.
 */
export function cheapest(items, cost) {
  /** @type {T | null} */
  let best = null;
  let bestCost = Infinity;
  for (const item of items) {
    const itemCost = cost(item);
    if (itemCost < bestCost) [best, bestCost] = [item, itemCost];
  }
  return best;
}
