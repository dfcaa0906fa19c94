// The coasting law and the standard helm, in the integers that the server uses.

import { add, direction, limit, perpendicular, rotate, scale, subtract } from "./vector.js";

/** @import { Point } from "./shape.js" */

/**
 * Where a body's centre of mass is at some tick, and how it moves.
 *
 * @typedef {object} Motion
 * @property {bigint} xMm
 * @property {bigint} yMm
 * @property {number} vxMmS
 * @property {number} vyMmS
 * @property {bigint} angle Anticlockwise, in units of 2^-64 turn.
 * @property {number} spinRadS
 */

/** @typedef {{ forward: number, left: number, turn: number }} Helm Each axis is whole, from -127 to 127. */

/** @typedef {{ accelerationMS2: number, spinRadS: number, spinChangeRadS2: number }} Handling */

const I64_MAX = 2n ** 63n - 1n;
const I32_MAX = 2 ** 31 - 1;
const STEPS_PER_TURN = 2 ** 64;

/** @type {Readonly<Motion>} */
export const STILL = Object.freeze({ xMm: 0n, yMm: 0n, vxMmS: 0, vyMmS: 0, angle: 0n, spinRadS: 0 });

/** @param {bigint} value */
export function saturate(value) {
  return value > I64_MAX ? I64_MAX : value < ~I64_MAX ? ~I64_MAX : value;
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

/**
 * `Math.round` takes halves up, and the server takes them away from zero.
 *
 * @param {number} value
 */
export function round(value) {
  return value < 0 ? 0 - Math.round(-value) : Math.round(value);
}

/**
 * An angle, from -π to π.
 *
 * @param {bigint} angle
 */
export function radians(angle) {
  return (Number(BigInt.asIntN(64, angle)) / STEPS_PER_TURN) * 2 * Math.PI;
}

/**
 * The same direction, from -π to π.
 *
 * @param {number} angleRad
 */
export function wrap(angleRad) {
  return angleRad - Math.round(angleRad / (2 * Math.PI)) * 2 * Math.PI;
}

/**
 * A motion that is known at tick `from`, as it is at the earlier or later tick `to` if nothing pushes the
 * body. It is exactly what the server has.
 *
 * @param {Readonly<Motion>} motion
 * @param {number} from
 * @param {number} to
 * @param {number} rate Ticks a second.
 * @returns {Motion}
 */
export function coast(motion, from, to, rate) {
  const [fromPart, toPart] = [from % rate, to % rate];
  const seconds = BigInt((to - toPart) / rate - (from - fromPart) / rate);
  /** @type {(positionMm: bigint, velocityMmS: number) => bigint} */
  const axis = (positionMm, velocityMmS) => {
    const partMm = Math.floor((velocityMmS * toPart) / rate) - Math.floor((velocityMmS * fromPart) / rate);
    return saturate(positionMm + saturate(saturate(BigInt(velocityMmS) * seconds) + BigInt(partMm)));
  };
  let turns = (motion.spinRadS * (1 / rate)) / (2 * Math.PI);
  if (Math.abs(turns) >= 0.5) turns -= round(turns);
  const step = saturate(BigInt(Math.trunc(turns * STEPS_PER_TURN)));
  return {
    ...motion,
    xMm: axis(motion.xMm, motion.vxMmS),
    yMm: axis(motion.yMm, motion.vyMmS),
    angle: BigInt.asUintN(64, motion.angle + step * BigInt(to - from)),
  };
}

/**
 * A motion with a position and a velocity added to it.
 *
 * @param {Readonly<Motion>} motion
 * @param {Pick<Motion, "xMm" | "yMm" | "vxMmS" | "vyMmS">} more
 * @returns {Motion}
 */
export function plus(motion, more) {
  return {
    ...motion,
    xMm: saturate(motion.xMm + more.xMm),
    yMm: saturate(motion.yMm + more.yMm),
    vxMmS: clamp(motion.vxMmS + more.vxMmS, ~I32_MAX, I32_MAX),
    vyMmS: clamp(motion.vyMmS + more.vyMmS, ~I32_MAX, I32_MAX),
  };
}

/** @type {(motion: Readonly<Motion>) => Point} In metres, for one that is near its origin. */
export const positionOf = ({ xMm, yMm }) => [Number(xMm) / 1000, Number(yMm) / 1000];

/** @type {(motion: Readonly<Motion>) => Point} In metres a second. */
export const velocityOf = ({ vxMmS, vyMmS }) => [vxMmS / 1000, vyMmS / 1000];

/** @type {(motion: Readonly<Motion>, origin: Readonly<Motion>) => Point} In metres, however far out both are. */
export const offsetOf = (motion, origin) => [
  Number(motion.xMm - origin.xMm) / 1000,
  Number(motion.yMm - origin.yMm) / 1000,
];

/**
 * The same for a position and a velocity that are not yet whole.
 *
 * @param {Readonly<Motion>} motion
 * @param {Point} shiftMm
 * @param {Point} gainMmS
 */
export function plusRounded(motion, shiftMm, gainMmS) {
  const whole = (/** @type {number} */ value) => round(clamp(value, -(2 ** 63), 2 ** 63)) || 0;
  const shift = { xMm: BigInt(whole(shiftMm[0])), yMm: BigInt(whole(shiftMm[1])) };
  return plus(motion, { ...shift, vxMmS: whole(gainMmS[0]), vyMmS: whole(gainMmS[1]) });
}

/**
 * A motion that is in a carrier's coordinates, through the universe.
 *
 * @param {Readonly<Motion>} motion
 * @param {Readonly<Motion>} carrier
 * @param {Point} centreOfMassM The carrier's.
 * @returns {Motion}
 */
export function carriedBy(motion, carrier, centreOfMassM) {
  const axis = direction(radians(carrier.angle));
  const armMm = rotate(axis, subtract([Number(motion.xMm), Number(motion.yMm)], scale(centreOfMassM, 1000)));
  const driftMmS = add(rotate(axis, [motion.vxMmS, motion.vyMmS]), scale(perpendicular(armMm), carrier.spinRadS));
  const angle = BigInt.asUintN(64, carrier.angle + motion.angle);
  return { ...plusRounded(carrier, armMm, driftMmS), angle, spinRadS: carrier.spinRadS + motion.spinRadS };
}

/** @param {number} axis */
function shareOf(axis) {
  return Math.max(axis, -127) / 127;
}

/** @type {(helm: Helm) => Point} Its thrust along the body's own axes, cut to a length of 1. */
export const throttleOf = ({ forward, left }) => limit([shareOf(forward), shareOf(left)], 1);

/** @type {(helm: Helm) => number} From -1 to 1. */
export const turnOf = ({ turn }) => shareOf(turn);

/**
 * The spin that a helm asks for through the tick that starts at `motion`.
 *
 * @param {Readonly<Motion>} motion
 * @param {number} rate
 * @param {Helm} helm
 * @param {Handling} handling
 */
export function spinUnder({ spinRadS }, rate, helm, handling) {
  const changeRadS = handling.spinChangeRadS2 * (1 / rate);
  return clamp(turnOf(helm) * handling.spinRadS, spinRadS - changeRadS, spinRadS + changeRadS);
}

/**
 * A motion that is known at `tick`, after one tick of this acceleration and this spin.
 *
 * @param {Readonly<Motion>} motion
 * @param {number} tick
 * @param {number} rate
 * @param {Point} accelerationMS2
 * @param {number} spinRadS
 */
export function accelerate(motion, tick, rate, accelerationMS2, spinRadS) {
  const gainMmS = scale(accelerationMS2, 1000 * (1 / rate));
  return plusRounded(coast({ ...motion, spinRadS }, tick, tick + 1, rate), scale(gainMmS, 1 / rate / 2), gainMmS);
}

/**
 * A motion that is known at `tick`, one tick later under the helm alone.
 *
 * @param {Readonly<Motion>} motion
 * @param {number} tick
 * @param {number} rate
 * @param {Helm} helm
 * @param {Handling} handling
 */
export function steer(motion, tick, rate, helm, handling) {
  const accelerationMS2 = scale(rotate(direction(radians(motion.angle)), throttleOf(helm)), handling.accelerationMS2);
  return accelerate(motion, tick, rate, accelerationMS2, spinUnder(motion, rate, helm, handling));
}
