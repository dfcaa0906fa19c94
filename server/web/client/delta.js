// The difference between two motions.

import { unzigzag } from "./bytes.js";
import { broken } from "./error.js";

/** @import { Reader } from "./bytes.js" */
/** @import { Motion } from "./motion.js" */

/** @typedef {Omit<Motion, "spinRadS"> & { spinRadS: number | null }} Delta A spin replaces; the rest adds. */

const EXACT_TURN = 3;

/** @param {Reader} reader */
function readNumber(reader) {
  let folded = 0n;
  for (let shift = 0n; shift < 64n; shift += 7n) {
    const byte = reader.byte();
    folded |= BigInt(byte & 0x7f) << shift;
    if (byte < 0x80) return unzigzag(BigInt.asUintN(64, folded));
  }
  return broken("a number is too long");
}

/**
 * @param {Reader} reader
 * @param {number} scale
 */
function readAxis(reader, scale) {
  return scale === 0 ? 0n : readNumber(reader) << BigInt(2 * (scale - 1));
}

/**
 * @param {Reader} reader
 * @returns {Delta}
 */
export function readDelta(reader) {
  const flags = reader.byte();
  const readSpeed = () => Number(BigInt.asIntN(32, readAxis(reader, (flags >> 3) & 7)));
  const [xMm, yMm] = [readAxis(reader, flags & 7), readAxis(reader, flags & 7)];
  const moves = { xMm, yMm, vxMmS: readSpeed(), vyMmS: readSpeed() };
  const form = flags >> 6;
  if (form === 0) return { ...moves, angle: 0n, spinRadS: null };
  if (form === EXACT_TURN) return { ...moves, angle: reader.fixed(8), spinRadS: reader.finite() };
  const [bits, stepsPerRadS] = form === 1 ? [54n, 16] : [51n, 256];
  return { ...moves, angle: readNumber(reader) << bits, spinRadS: Number(readNumber(reader)) / stepsPerRadS };
}

/**
 * @param {Delta} delta
 * @param {Readonly<Motion>} motion
 * @returns {Motion}
 */
export function applyDelta(delta, motion) {
  return {
    xMm: BigInt.asIntN(64, motion.xMm + delta.xMm),
    yMm: BigInt.asIntN(64, motion.yMm + delta.yMm),
    vxMmS: (motion.vxMmS + delta.vxMmS) | 0,
    vyMmS: (motion.vyMmS + delta.vyMmS) | 0,
    angle: BigInt.asUintN(64, motion.angle + delta.angle),
    spinRadS: delta.spinRadS ?? motion.spinRadS,
  };
}
