// Walking aboard a ship: a kinematic character controller in the ship's own coordinates.
//
// A passenger is a disc. It moves in steps of at most half its radius, and after each is pushed out of what it has entered.

import { clamp, coast, positionOf, radians, throttleOf, turnOf, velocityOf } from "./motion.js";
import { add, direction, dot, length, limit, rotate, scale, slide, subtract, unit } from "./vector.js";

/** @import { Helm, Motion } from "./motion.js" */
/** @import { Outline } from "./outline.js" */
/** @import { Point } from "./shape.js" */

/** @typedef {{ depthM: number, normal: Point }} Overlap How deep a passenger is in something, and the way out. */
/** @typedef {{ speedMS: number, gripMS2: number, spinRadS: number }} Gait */

/**
 * A ship as one passenger finds it.
 *
 * @typedef {object} Deck
 * @property {Outline} walls
 * @property {number} radiusM The passenger's.
 * @property {{ centreM: Point, radiusM: number }[]} others The passengers that are in its way, in id order.
 */

const STEPS_MAX = 32;
const PUSHES_MAX = 4;
/** Places are rounded to millimetres, so an overlap of less than this is left alone, unless it is growing. */
const SKIN_M = 0.001;
/** Less than these is an error of rounding. */
const [OVERLAP_M_MIN, APPROACH_M_S_MIN] = [1e-9, 0.001];
/** A passenger at rest does not set off into a corner that is this near. */
const LOOK_AHEAD_M = 0.01;

/** @type {Readonly<Gait>} That of a body which has none. */
export const STANDING = Object.freeze({ speedMS: 0, gripMS2: 30, spinRadS: 0 });

/**
 * How a body walks. Only its owner is told.
 *
 * @param {Readonly<Record<string, unknown>>} components
 * @returns {Gait | null}
 */
export function gaitOf(components) {
  const told = components["stigma-gait"];
  if (told === undefined) return null;
  const { speed_m_s: speedMS, grip_m_s2: gripMS2, spin_rad_s: spinRadS } = Object(told);
  return [speedMS, gripMS2, spinRadS].every((it) => it >= 0 && it <= 1e6) ? { speedMS, gripMS2, spinRadS } : null;
}

/**
 * The deepest overlap of a passenger at this point with a wall or with another.
 *
 * @param {Deck} deck
 * @param {Point} pointM
 * @param {Point} velocityMS
 * @returns {Overlap | null}
 */
function deepest({ walls, radiusM, others }, pointM, velocityMS = [0, 0]) {
  let nearest = walls.nearest(pointM, radiusM);
  for (const other of others) {
    const awayM = subtract(pointM, other.centreM);
    const distanceM = length(awayM) - other.radiusM;
    if (!nearest || distanceM < nearest.distanceM) nearest = { distanceM, normal: unit(awayM) };
  }
  if (!nearest) return null;
  const [depthM, { normal }] = [radiusM - nearest.distanceM, nearest];
  return depthM > (dot(velocityMS, normal) < -APPROACH_M_S_MIN ? OVERLAP_M_MIN : SKIN_M) ? { depthM, normal } : null;
}

/**
 * Whether each of two walls turns this velocity into the other.
 *
 * @param {Overlap} one
 * @param {Overlap} other
 * @param {Point} velocityMS
 */
function isTrapped({ normal: one }, { normal: other }, velocityMS) {
  return Math.max(dot(slide(velocityMS, one), other), dot(slide(velocityMS, other), one)) < -1e-9;
}

/**
 * The way along the first wall and out of the second, if the nearest free place is the corner between them.
 *
 * @param {Overlap} first It has been pushed out of this one already.
 * @param {Overlap} second
 * @param {number} radiusM
 */
function pushIntoCorner(first, second, radiusM) {
  const cosine = dot(first.normal, second.normal);
  const along = subtract(second.normal, scale(first.normal, cosine));
  const shareM = second.depthM / dot(along, along);
  return cosine * shareM <= first.depthM && shareM * length(along) <= radiusM / 2 ? scale(along, shareM) : null;
}

/**
 * Whether a passenger at rest would only press into a corner. Its first step may be too short to meet both walls.
 *
 * @param {Deck} deck
 * @param {Point} placeM
 * @param {Point} velocityMS
 */
function isCornered(deck, placeM, velocityMS) {
  const aheadM = add(placeM, scale(unit(velocityMS), LOOK_AHEAD_M));
  const one = deepest(deck, aheadM, velocityMS);
  const other = one && deepest(deck, add(aheadM, scale(one.normal, one.depthM)), slide(velocityMS, one.normal));
  return !!one && !!other && isTrapped(one, other, velocityMS) && !deepest(deck, placeM);
}

/** @param {number} metres */
function wholeMm(metres) {
  return Math.floor(metres * 1000 + 0.5) || 0;
}

/** @param {Point} velocityMS */
function wholeVelocity([xMS, yMS]) {
  return { vxMmS: wholeMm(xMS), vyMmS: wholeMm(yMS) };
}

/**
 * A passenger's motion in its ship's coordinates, known at `tick`, one tick later.
 *
 * @param {Readonly<Motion>} motion
 * @param {number} tick
 * @param {number} rate
 * @param {Helm} helm Along the passenger's own axes.
 * @param {Gait} gait
 * @param {Deck} deck
 * @returns {Motion}
 */
export function walk(motion, tick, rate, helm, gait, deck) {
  const wantedMS = scale(rotate(direction(radians(motion.angle)), throttleOf(helm)), gait.speedMS);
  const lackMS = subtract(wantedMS, velocityOf(motion));
  const isReached = length(lackMS) <= Math.max(gait.gripMS2 / rate, 1e-4);
  const grippedMS = isReached ? wantedMS : add(velocityOf(motion), limit(lackMS, gait.gripMS2 / rate));
  let velocityMS = limit(grippedMS, ((STEPS_MAX * deck.radiusM) / 2) * rate);
  const spinRadS = turnOf(helm) * gait.spinRadS;
  const free = coast({ ...motion, ...wholeVelocity(velocityMS), spinRadS }, tick, tick + 1, rate);

  let placeM = positionOf(motion);
  const isSettingOff = motion.vxMmS === 0 && motion.vyMmS === 0 && length(velocityMS) > 0;
  if (isSettingOff && isCornered(deck, placeM, velocityMS)) {
    return { ...free, xMm: motion.xMm, yMm: motion.yMm, vxMmS: 0, vyMmS: 0 };
  }
  const travelM = subtract(positionOf(free), placeM);
  const steps = clamp(Math.ceil((2 * length(travelM)) / deck.radiusM), 1, STEPS_MAX);
  const freeMS = velocityMS;
  for (let step = 0; step < steps; step++) {
    let nextM = add(placeM, [travelM[0] / steps, travelM[1] / steps]);
    for (let pushes = 0, last, met; (met = deepest(deck, nextM, velocityMS)); pushes++, last = met) {
      if (pushes === PUSHES_MAX) {
        // It is wedged, and must not squeeze through a gap that is too narrow.
        if (met.depthM > (deepest(deck, placeM)?.depthM ?? 0)) [nextM, velocityMS] = [placeM, [0, 0]];
        break;
      }
      nextM = add(nextM, (last && pushIntoCorner(last, met, deck.radiusM)) ?? scale(met.normal, met.depthM));
      velocityMS = last && isTrapped(last, met, freeMS) ? [0, 0] : slide(velocityMS, met.normal);
    }
    placeM = nextM;
  }
  return { ...free, xMm: BigInt(wholeMm(placeM[0])), yMm: BigInt(wholeMm(placeM[1])), ...wholeVelocity(velocityMS) };
}
