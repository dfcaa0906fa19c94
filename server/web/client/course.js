// The law by which both ends move a body on between corrections: it coasts, or it falls round its primary.

import { alongConic } from "./kepler.js";
import { clamp, coast, saturate } from "./motion.js";

/** @import { State } from "./kepler.js" */
/** @import { Motion } from "./motion.js" */

/** @typedef {{ id: bigint, gravityM3S2: number }} Primary */

/**
 * @typedef {object} Fall
 * @property {Primary | null} primary The body follows a conic round it, or with none, a straight line.
 * @property {[x: number, y: number]} fraction Its velocity beyond the whole mm/s, in 256ths.
 */

/**
 * A body's motion, relative to its primary's if it has one, and how it goes on. With no fall it coasts.
 *
 * @typedef {{ motion: Motion, fall: Fall | null }} Course
 */

/** @typedef {Course & { tick: number }} StampedCourse */

const PARTS_PER_M_S = 256_000;

/** @param {number} value */
function whole(value) {
  return clamp(Math.floor(value + 0.5), -(2 ** 62), 2 ** 62) || 0;
}

/**
 * Its position and its velocity, with the fraction, in plain numbers.
 *
 * @param {Course} course
 * @returns {State}
 */
export function stateOf({ motion, fall }) {
  return {
    xM: Number(motion.xMm) / 1000,
    yM: Number(motion.yMm) / 1000,
    vxMS: (motion.vxMmS * 256 + (fall?.fraction[0] ?? 0)) / PARTS_PER_M_S,
    vyMS: (motion.vyMmS * 256 + (fall?.fraction[1] ?? 0)) / PARTS_PER_M_S,
  };
}

/**
 * A course as it is at an earlier or later tick. It is exactly what the server takes the client to have.
 *
 * @param {StampedCourse} course
 * @param {number} tick
 * @param {number} rate
 * @returns {Course}
 */
export function courseAt(course, tick, rate) {
  const { motion, fall } = course;
  const next = coast(motion, course.tick, tick, rate);
  if (!fall) return { motion: next, fall };
  const change = alongConic(fall.primary?.gravityM3S2 ?? 0, stateOf(course), (tick - course.tick) / rate);
  /** @type {(mmS: number, fraction: number, gainMS: number) => number} */
  const partsOf = (mmS, fraction, gainMS) =>
    clamp(mmS * 256 + fraction + whole(gainMS * PARTS_PER_M_S), -(2 ** 39), 2 ** 39 - 256);
  const xParts = partsOf(motion.vxMmS, fall.fraction[0], change.vxMS);
  const yParts = partsOf(motion.vyMmS, fall.fraction[1], change.vyMS);
  next.xMm = saturate(motion.xMm + BigInt(whole(change.xM * 1000)));
  next.yMm = saturate(motion.yMm + BigInt(whole(change.yM * 1000)));
  next.vxMmS = Math.floor((xParts + 128) / 256);
  next.vyMmS = Math.floor((yParts + 128) / 256);
  return { motion: next, fall: { ...fall, fraction: [xParts - 256 * next.vxMmS, yParts - 256 * next.vyMmS] } };
}
