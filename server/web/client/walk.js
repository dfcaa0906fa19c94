// Walking aboard a ship: a kinematic character controller in the ship's own coordinates.
//
// A passenger is a disc. It moves in steps of at most half its radius, and after each is pushed out of what it has entered.

import { clamp, coast, positionOf, radians, throttleOf, turnOf, velocityOf } from "./motion.js";
import { add, direction, length, limit, rotate, scale, slide, subtract, unit } from "./vector.js";

/** @import { Helm, Motion } from "./motion.js" */
/** @import { Outline } from "./outline.js" */
/** @import { Point } from "./shape.js" */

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
/** Places are rounded to millimetres, so an overlap of less than this is left alone. */
const SKIN_M = 0.001;
/** A passenger that is held by one wall is in a corner if another is this near along its way. */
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
 * How deep a passenger at this point is in a wall or in another, and the way out.
 *
 * @param {Deck} deck
 * @param {Point} pointM
 */
function deepest({ walls, radiusM, others }, pointM) {
  let nearest = walls.nearest(pointM, radiusM);
  for (const other of others) {
    const awayM = subtract(pointM, other.centreM);
    const distanceM = length(awayM) - other.radiusM;
    if (!nearest || distanceM < nearest.distanceM) nearest = { distanceM, normal: unit(awayM) };
  }
  if (!nearest || radiusM - nearest.distanceM <= SKIN_M) return null;
  return { depthM: radiusM - nearest.distanceM, normal: nearest.normal };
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
  const travelM = subtract(positionOf(free), placeM);
  const steps = clamp(Math.ceil((2 * length(travelM)) / deck.radiusM), 1, STEPS_MAX);
  for (let step = 0; step < steps; step++) {
    let nextM = add(placeM, [travelM[0] / steps, travelM[1] / steps]);
    for (let pushes = 0, met; (met = deepest(deck, nextM)); pushes++) {
      if (pushes === PUSHES_MAX) {
        // It is wedged, and must not squeeze through a gap that is too narrow.
        if (met.depthM > (deepest(deck, placeM)?.depthM ?? 0)) [nextM, velocityMS] = [placeM, [0, 0]];
        break;
      }
      nextM = add(nextM, scale(met.normal, met.depthM));
      velocityMS = slide(velocityMS, met.normal);
    }
    placeM = nextM;
  }
  const [xMm, yMm] = [BigInt(wholeMm(placeM[0])), BigInt(wholeMm(placeM[1]))];
  // In a corner each wall turns it into the other, and it would shiver there for ever.
  const isCreeping = [xMm - motion.xMm, yMm - motion.yMm].every((it) => it >= -1n && it <= 1n);
  const isHeld = isCreeping && (xMm !== free.xMm || yMm !== free.yMm);
  if (isHeld && length(velocityMS) > 0 && deepest(deck, add(placeM, scale(unit(velocityMS), LOOK_AHEAD_M)))) {
    return { ...free, xMm: motion.xMm, yMm: motion.yMm, vxMmS: 0, vyMmS: 0 };
  }
  return { ...free, xMm, yMm, ...wholeVelocity(velocityMS) };
}
