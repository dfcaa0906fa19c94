// A body's path ahead, by integrating it and the sources together with the classical Runge-Kutta method.

import { mutualM3S2, pullFactor } from "./pull.js";

/** @import { State } from "./kepler.js" */
/** @import { Attractor, PointMass } from "./pull.js" */

/**
 * One instant of a path. The position and the velocity are relative to the primary's at that time, which is what to
 * draw. With no primary, the position is from the start.
 *
 * @typedef {State & { timeS: number }} PathPoint
 */

/** Only this many sources count: those that pull the body hardest. */
const SOURCES_MAX = 64;
/** A moon counts as part of its planet if they are closer together than this share of their distance from the body. */
const MERGED_SHARE = 0.01;
/** A step is this share of the time in which any two bodies turn about each other by a radian. */
const STEP_RAD = 0.03;
/** The most steps, and the most pulls between two bodies that they may take. */
const STEPS_MAX = 16_384;
const PAIRS_MAX = 4_000_000;
const BISECTIONS = 40;

/**
 * Where a body goes if nothing hits or pushes it.
 *
 * @template Source
 */
export class Path {
  /** @type {PathPoint[]} The present, and then about 200 to a lap. */
  points = [];
  /** @type {Source | null} The source whose circle the body's centre enters at the end, if it does. */
  reaches = null;
  /** Whether it has taken 16,384 steps, or fewer among more than 15 sources, and so is shorter than was asked. */
  isTooLong = false;
  /** How long it is. */
  durationS = 0;

  /** @param {Source | null} primary The body's, at the start. */
  constructor(primary) {
    this.primary = primary;
  }

  /**
   * The body at any time within it, by cubic Hermite interpolation.
   *
   * @param {number} timeS
   */
  at(timeS) {
    let [least, most] = [0, this.points.length];
    while (least < most) {
      const middle = (least + most) >> 1;
      if (Number(this.points[middle]?.timeS) < timeS) least = middle + 1;
      else most = middle;
    }
    const [from, to] = [this.points[least - 1], this.points[least]];
    return to?.timeS === timeS ? to : from && to ? between(from, to, timeS) : null;
  }
}

/**
 * @param {PathPoint} from
 * @param {PathPoint} to
 * @param {number} timeS
 * @returns {PathPoint}
 */
function between(from, to, timeS) {
  const [spanS, sinceS] = [to.timeS - from.timeS, timeS - from.timeS];
  /** @type {(startM: number, endM: number, firstMS: number, lastMS: number) => [number, number]} */
  const hermite = (startM, endM, firstMS, lastMS) => {
    const [meanMS, share] = [(endM - startM) / spanS, sinceS / spanS];
    const secondMS = (3 * meanMS - 2 * firstMS - lastMS) * share;
    const thirdMS = (firstMS + lastMS - 2 * meanMS) * share * share;
    return [startM + (firstMS + secondMS + thirdMS) * sinceS, firstMS + 2 * secondMS + 3 * thirdMS];
  };
  const [[xM, vxMS], [yM, vyMS]] = [
    hermite(from.xM, to.xM, from.vxMS, to.vxMS),
    hermite(from.yM, to.yM, from.vyMS, to.vyMS),
  ];
  return { timeS, xM, yM, vxMS, vyMS };
}

/**
 * When a body that goes between two points first enters a circle round their origin, or else infinity. It may dip in
 * and out again between them.
 *
 * @param {PathPoint} before
 * @param {PathPoint} after
 * @param {number} radiusM
 */
function entryS(before, after, radiusM) {
  const isInside = (/** @type {PathPoint} */ it) => Math.hypot(it.xM, it.yM) <= radiusM;
  const isPast = (/** @type {PathPoint} */ it) => isInside(it) || it.xM * it.vxMS + it.yM * it.vyMS > 0;
  if (isInside(before) || (!isInside(after) && (isPast(before) || !isPast(after)))) return Infinity;
  // Bisection finds the entry, or else the nearest point.
  const hasArrived = isInside(after) ? isInside : isPast;
  let [earlyS, late] = [before.timeS, after];
  for (let round = 0; round < BISECTIONS; round++) {
    const middle = between(before, after, (earlyS + late.timeS) / 2);
    if (hasArrived(middle)) late = middle;
    else earlyS = middle.timeS;
  }
  return isInside(late) ? late.timeS : Infinity;
}

/**
 * The body or a source, at its offset from where the body began.
 *
 * @template {PointMass} Source
 */
class Mass {
  /** Where it is at the present stage of a step, and its acceleration there. */
  stageXM = 0;
  stageYM = 0;
  xMS2 = 0;
  yMS2 = 0;
  /** What the step's stages so far add to its position and its velocity. */
  shiftXM = 0;
  shiftYM = 0;
  gainXMS = 0;
  gainYMS = 0;

  /**
   * @param {Source} of
   * @param {PointMass} origin
   */
  constructor(of, origin) {
    this.of = of;
    this.xM = of.place.xFrom(origin.place);
    this.yM = of.place.yFrom(origin.place);
    this.vxMS = of.vxMS;
    this.vyMS = of.vyMS;
    this.coreM = of.coreM;
    this.gravityM3S2 = of.gravityM3S2 ?? 0;
    this.gravityScale = of.gravityScale;
  }

  /** @param {State} other */
  distanceM(other) {
    return Math.sqrt((this.xM - other.xM) ** 2 + (this.yM - other.yM) ** 2);
  }

  /** @param {State} other */
  passingM2S2(other) {
    return (this.vxMS - other.vxMS) ** 2 + (this.vyMS - other.vyMS) ** 2;
  }

  /** @param {State & Attractor & { gravityM3S2: number }} moon */
  absorb(moon) {
    this.gravityM3S2 += moon.gravityM3S2;
    const share = this.gravityScale === 0 ? 0 : moon.gravityM3S2 / this.gravityM3S2;
    for (const key of /** @type {const} */ (["xM", "yM", "vxMS", "vyMS"])) this[key] += (moon[key] - this[key]) * share;
  }
}

/**
 * The sources that count, with distant moons merged into their planets. Otherwise the quickest moon anywhere would
 * set the step.
 *
 * @template {PointMass} Source
 * @param {Mass<PointMass>} body
 * @param {Source[]} sources
 * @param {Source | null} primary
 */
function gather(body, sources, primary) {
  const pullMS2 = (/** @type {Mass<Source>} */ it) =>
    it.of === primary ? Infinity : it.gravityM3S2 / it.distanceM(body) ** 2;
  const others = sources.filter((it) => it.id !== body.of.id).map((it) => new Mass(it, body.of));
  const strongest = others.sort((a, b) => pullMS2(b) - pullMS2(a)).slice(0, SOURCES_MAX);
  /** @type {Mass<Source>[]} */
  const all = [];
  for (const moon of strongest.sort((a, b) => b.gravityM3S2 - a.gravityM3S2)) {
    const holds = (/** @type {Mass<Source>} */ it) =>
      moon.distanceM(it) < MERGED_SHARE * moon.distanceM(body) &&
      moon.passingM2S2(it) * moon.distanceM(it) < 2 * mutualM3S2(moon, it);
    const planet = moon.of === primary ? undefined : all.find(holds);
    if (planet) planet.absorb(moon);
    else all.push(moon);
  }
  return all;
}

/**
 * The longest step that follows every pair.
 *
 * @param {Mass<PointMass>[]} all
 */
function longestStepS(all) {
  let quickestPerS2 = 0;
  for (const one of all) {
    for (const other of all) {
      if (other === one) break;
      const [mutual, apartM] = [Math.abs(mutualM3S2(one, other)), Math.max(one.distanceM(other), one.coreM, 1e-3)];
      if (mutual > 0)
        quickestPerS2 = Math.max(quickestPerS2, Math.max(one.passingM2S2(other), mutual / apartM) / apartM ** 2);
    }
  }
  return STEP_RAD / Math.sqrt(quickestPerS2);
}

/** Nyström's three stages: how far into the step each is, and its weights in the position and in the velocity. */
const STAGES = [
  { share: 0, inShift: 1 / 6, inGain: 1 / 6 },
  { share: 0.5, inShift: 2 / 6, inGain: 4 / 6 },
  { share: 1, inShift: 0, inGain: 1 / 6 },
];

/**
 * @param {Mass<PointMass>[]} all
 * @param {number} stepS
 * @param {number} cutoffMS2
 */
function advance(all, stepS, cutoffMS2) {
  for (const { share, inShift, inGain } of STAGES) {
    const spanS = share * stepS;
    for (const it of all) {
      it.stageXM = it.xM + (it.vxMS + (it.xMS2 * spanS) / 2) * spanS;
      it.stageYM = it.yM + (it.vyMS + (it.yMS2 * spanS) / 2) * spanS;
    }
    for (const it of all) {
      it.xMS2 = it.yMS2 = 0;
      for (const other of all) {
        const xM = other.stageXM - it.stageXM;
        const yM = other.stageYM - it.stageYM;
        const factor = pullFactor(other, xM, yM, cutoffMS2) * it.gravityScale;
        it.xMS2 += xM * factor;
        it.yMS2 += yM * factor;
      }
      it.shiftXM += it.xMS2 * inShift * stepS * stepS;
      it.shiftYM += it.yMS2 * inShift * stepS * stepS;
      it.gainXMS += it.xMS2 * inGain * stepS;
      it.gainYMS += it.yMS2 * inGain * stepS;
    }
  }
  for (const it of all) {
    it.xM += it.vxMS * stepS + it.shiftXM;
    it.yM += it.vyMS * stepS + it.shiftYM;
    it.vxMS += it.gainXMS;
    it.vyMS += it.gainYMS;
    it.shiftXM = it.shiftYM = it.gainXMS = it.gainYMS = 0;
  }
}

/**
 * @template {PointMass} Source
 * @param {PointMass} of
 * @param {Source[]} sources
 * @param {Source | null} primary
 * @param {number} cutoffMS2
 * @param {number} durationS
 */
export function forecast(of, sources, primary, cutoffMS2, durationS) {
  const body = new Mass(of, of);
  const others = gather(body, sources, primary);
  const [all, path] = [[body, ...others], new Path(primary)];
  const origin = others.find((it) => it.of === primary) ?? { xM: 0, yM: 0, vxMS: 0, vyMS: 0 };
  const pointAt = (/** @type {number} */ timeS, /** @type {State} */ from = origin) => ({
    timeS,
    xM: body.xM - from.xM,
    yM: body.yM - from.yM,
    vxMS: body.vxMS - from.vxMS,
    vyMS: body.vyMS - from.vyMS,
  });
  const [stepsMax, endS] = [Math.min(STEPS_MAX, Math.floor(PAIRS_MAX / all.length ** 2)), Math.min(durationS, 1e18)];
  let last = pointAt(0);
  path.points.push(last);
  while (last.timeS < endS && !path.reaches && !(path.isTooLong = path.points.length > stepsMax)) {
    const [before, seen] = [last, others.map((source) => ({ source, was: pointAt(last.timeS, source) }))];
    const timeS = Math.min(before.timeS + longestStepS(all), endS);
    advance(all, timeS - before.timeS, cutoffMS2);
    const after = (last = pointAt(timeS));
    for (const { source, was } of seen) {
      const reachedS = entryS(was, pointAt(timeS, source), source.of.radiusM);
      if (reachedS <= last.timeS) [last, path.reaches] = [between(before, after, reachedS), source.of];
    }
    path.points.push(last);
  }
  path.durationS = last.timeS;
  return path;
}
