// The coasting law and the standard helm, in the integers that the server uses.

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

/**
 * A motion that is known at `tick`, one tick later under the helm alone.
 *
 * @param {Readonly<Motion>} motion
 * @param {number} tick
 * @param {number} rate
 * @param {Helm} helm
 * @param {Handling} handling
 * @returns {Motion}
 */
export function steer(motion, tick, rate, helm, handling) {
  const periodS = 1 / rate;
  const share = (/** @type {number} */ axis) => Math.max(axis, -127) / 127;
  const [forward, left, angleRad] = [share(helm.forward), share(helm.left), radians(motion.angle)];
  const gainMmS = (handling.accelerationMS2 * 1000 * periodS) / Math.max(1, Math.hypot(forward, left));
  const gainXMmS = (forward * Math.cos(angleRad) - left * Math.sin(angleRad)) * gainMmS;
  const gainYMmS = (forward * Math.sin(angleRad) + left * Math.cos(angleRad)) * gainMmS;
  const changeRadS = handling.spinChangeRadS2 * periodS;
  const wantedRadS = share(helm.turn) * handling.spinRadS;
  const spinRadS = clamp(wantedRadS, motion.spinRadS - changeRadS, motion.spinRadS + changeRadS);
  const next = coast({ ...motion, spinRadS }, tick, tick + 1, rate);
  next.xMm = saturate(next.xMm + BigInt(round((gainXMmS * periodS) / 2)));
  next.yMm = saturate(next.yMm + BigInt(round((gainYMmS * periodS) / 2)));
  next.vxMmS = clamp(next.vxMmS + round(gainXMmS), ~I32_MAX, I32_MAX);
  next.vyMmS = clamp(next.vyMmS + round(gainYMmS), ~I32_MAX, I32_MAX);
  return next;
}
