// Signed distances to a shape's parts. Walking and prediction need no more geometry than this.

import { hasLayer } from "./appearance.js";
import { clamp } from "./motion.js";
import { cornersOf } from "./shape.js";
import {
  add,
  cross,
  direction,
  dot,
  length,
  perpendicular,
  rotate,
  scale,
  subtract,
  unit,
  unrotate,
} from "./vector.js";

/** @import { Entry } from "./decode.js" */
/** @import { Part, Point, Primitive } from "./shape.js" */

/**
 * How far something is from a part. Below zero it is inside. The distance grows along the unit `normal`.
 *
 * @typedef {{ distanceM: number, normal: Point }} Clearance
 */

/** @typedef {{ shape: Primitive, cornersM: Point[], roundingM: number, reachM: number, centreM: Point, axis: Point }} Placed */

/** @type {WeakMap<Part[], { layer: number, ignored: bigint, outline: Outline }>} A refit makes a new list of parts. */
const outlines = new WeakMap();

/** The parts of a body that stop something, made ready for many questions. */
export class Outline {
  /** @type {Placed[]} */
  #parts;
  #reachM;

  /** @param {Part[]} parts */
  constructor(parts) {
    this.#parts = parts.map(({ shape, positionM, angleRad }) => {
      const [cornersM, roundingM] = [cornersOf(shape), "radiusM" in shape ? shape.radiusM : 0];
      const reachM = cornersM.reduce((most, it) => Math.max(most, length(it)), 0) + roundingM;
      return { shape, cornersM, roundingM, reachM, centreM: positionM, axis: direction(angleRad) };
    });
    this.#reachM = this.#parts.reduce((most, it) => Math.max(most, length(it.centreM) + it.reachM), 0);
  }

  /**
   * A body as it is to one that passes through the `ignored` layers.
   *
   * @param {Pick<Entry, "parts" | "collider">} body
   * @param {bigint} ignored
   */
  static of({ parts, collider: { layer } }, ignored) {
    const kept = outlines.get(parts);
    if (kept?.layer === layer && kept.ignored === ignored) return kept.outline;
    const outline = new Outline(parts.filter((part) => !hasLayer(ignored, part.layer ?? layer)));
    outlines.set(parts, { layer, ignored, outline });
    return outline;
  }

  /**
   * The nearest part within `rangeM` of a point. Of equals it is the first.
   *
   * @param {Point} pointM
   * @param {number} rangeM
   */
  nearest(pointM, rangeM) {
    /** @type {Clearance | null} */
    let best = null;
    for (const part of this.#parts) {
      if (isWithin(part, pointM, rangeM)) best = nearer(best, clearanceOf(part, pointM), rangeM);
    }
    return best;
  }

  /**
   * The same for a whole outline, whose origin is at `offsetM` and whose x points along `axis`. It goes by the corners
   * of each, so it does not see two parts that cross with no corner inside.
   *
   * @param {Outline} other
   * @param {Point} offsetM
   * @param {Point} axis
   * @param {number} rangeM
   */
  nearestTo(other, offsetM, axis, rangeM) {
    const close = this.#parts.filter((it) => isWithin(it, offsetM, other.#reachM + rangeM));
    if (close.length === 0) return null;
    const placed = other.#parts.map((it) => ({
      ...it,
      centreM: add(offsetM, rotate(axis, it.centreM)),
      axis: rotate(axis, it.axis),
    }));
    // Two ships of a thousand parts would otherwise be a million pairs.
    const facing = nearBoxOf(placed, close, rangeM);
    const faced = nearBoxOf(close, facing, rangeM);
    /** @type {Clearance | null} */
    let best = null;
    for (const theirs of facing) {
      for (const ours of faced) {
        if (!isWithin(ours, theirs.centreM, theirs.reachM + Math.max(best?.distanceM ?? rangeM, 0))) continue;
        for (const it of cornerClearances(ours, theirs, 1)) best = nearer(best, it, rangeM);
        for (const it of cornerClearances(theirs, ours, -1)) best = nearer(best, it, rangeM);
      }
    }
    return best;
  }
}

/**
 * @param {Clearance | null} best
 * @param {Clearance} next
 * @param {number} rangeM
 * @returns {Clearance | null}
 */
function nearer(best, next, rangeM) {
  return (best ? next.distanceM < best.distanceM : next.distanceM <= rangeM) ? next : best;
}

/**
 * @param {Placed} part
 * @param {Point} pointM
 * @param {number} rangeM
 */
function isWithin({ centreM, reachM }, pointM, rangeM) {
  return (pointM[0] - centreM[0]) ** 2 + (pointM[1] - centreM[1]) ** 2 <= (reachM + rangeM) ** 2;
}

/**
 * Those of `parts` that may be within `rangeM` of the box that holds the `others`.
 *
 * @param {Placed[]} parts
 * @param {Placed[]} others
 * @param {number} rangeM
 */
function nearBoxOf(parts, others, rangeM) {
  return /** @type {const} */ ([0, 1]).reduce((kept, at) => {
    const leastM = others.reduce((least, it) => Math.min(least, it.centreM[at] - it.reachM - rangeM), Infinity);
    const mostM = others.reduce((most, it) => Math.max(most, it.centreM[at] + it.reachM + rangeM), -Infinity);
    return kept.filter((it) => it.centreM[at] + it.reachM >= leastM && it.centreM[at] - it.reachM <= mostM);
  }, parts);
}

/**
 * @param {Placed} part
 * @param {Point} pointM
 * @returns {Clearance}
 */
function clearanceOf(part, pointM) {
  const { distanceM, normal } = signedDistance(part, unrotate(part.axis, subtract(pointM, part.centreM)));
  return { distanceM, normal: rotate(part.axis, normal) };
}

/**
 * Those of the other's corners, which may be rounded.
 *
 * @param {Placed} part
 * @param {Placed} other
 * @param {number} sign The factor on each normal.
 */
function cornerClearances(part, other, sign) {
  return other.cornersM.map((cornerM) => {
    const { distanceM, normal } = clearanceOf(part, add(other.centreM, rotate(other.axis, cornerM)));
    return { distanceM: distanceM - other.roundingM, normal: scale(normal, sign) };
  });
}

/**
 * @param {Placed} part
 * @param {Point} pointM In the part's own coordinates.
 * @returns {Clearance}
 */
function signedDistance({ shape, roundingM }, pointM) {
  const beyond = (/** @type {Point} */ awayM) => ({ distanceM: length(awayM) - roundingM, normal: unit(awayM) });
  const [x, y] = pointM;
  switch (shape.kind) {
    case "circle":
      return beyond(pointM);
    case "capsule":
      return beyond([x - clamp(x, -shape.lengthM / 2, shape.lengthM / 2), y]);
    case "box": {
      const [outXM, outYM] = [Math.abs(x) - shape.widthM / 2, Math.abs(y) - shape.heightM / 2];
      const [signX, signY] = [x < 0 ? -1 : 1, y < 0 ? -1 : 1];
      if (outXM > 0 || outYM > 0) return beyond([Math.max(outXM, 0) * signX, Math.max(outYM, 0) * signY]);
      return outXM > outYM ? { distanceM: outXM, normal: [signX, 0] } : { distanceM: outYM, normal: [0, signY] };
    }
    case "polygon":
      return toPolygon(shape.pointsM, pointM);
  }
}

/**
 * The nearest edge gives the distance, and the even-odd rule its sign.
 *
 * @param {Point[]} cornersM In the server's order, which settles a tie between two edges.
 * @param {Point} pointM
 * @returns {Clearance}
 */
function toPolygon(cornersM, pointM) {
  /** @type {{ gapM: Point, edgeM: Point }} */
  let nearest = { gapM: [Infinity, Infinity], edgeM: [1, 0] };
  let [isInside, twiceAreaM2] = [false, 0];
  for (const [at, fromM] of cornersM.entries()) {
    const toM = cornersM[(at + 1) % cornersM.length] ?? fromM;
    const [edgeM, armM] = [subtract(toM, fromM), subtract(pointM, fromM)];
    const gapM = subtract(armM, scale(edgeM, clamp(dot(armM, edgeM) / dot(edgeM, edgeM), 0, 1)));
    if (dot(gapM, gapM) < dot(nearest.gapM, nearest.gapM)) nearest = { gapM, edgeM };
    if (fromM[1] > pointM[1] !== toM[1] > pointM[1] && cross(edgeM, armM) > 0 === edgeM[1] > 0) isInside = !isInside;
    twiceAreaM2 += cross(fromM, toM);
  }
  const [distanceM, sign] = [length(nearest.gapM), isInside ? -1 : 1];
  if (distanceM < 1e-9)
    return { distanceM: 0, normal: scale(unit(perpendicular(nearest.edgeM)), twiceAreaM2 < 0 ? 1 : -1) };
  return { distanceM: distanceM * sign, normal: scale(nearest.gapM, sign / distanceM) };
}
