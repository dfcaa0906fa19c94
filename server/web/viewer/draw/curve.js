// Curves and polygons that may be a billion times larger than the picture. A canvas keeps its points in 32
// bits, so these are cut down to what shows while they are still in 64.

/** @import { Point } from "../../client/index.js" */
/** @import { Lens } from "./lens.js" */

const FIRST_PIECES = 24;
const HALVINGS_MAX = 32;
const TOLERANCE_PX = 0.2;
/** What is clipped keeps this much outside the picture, so that the cut edges do not show. */
const MARGIN_PX = 16;

/**
 * Points along a curve, close together only where it is in the picture.
 *
 * @param {Lens} lens
 * @param {(at: number) => Point} pointAt
 * @param {number} from
 * @param {number} to
 */
export function flatten(lens, pointAt, from, to) {
  const points = [pointAt(from)];
  /** @type {(a: number, b: number, start: Point, end: Point, halvings: number) => void} */
  const halve = (a, b, start, end, halvings) => {
    const middle = pointAt((a + b) / 2);
    const [dx, dy] = [end[0] - start[0], end[1] - start[1]];
    const chordPx = Math.hypot(dx, dy);
    const bulgePx = Math.abs(dx * (middle[1] - start[1]) - dy * (middle[0] - start[0])) / chordPx;
    if (halvings < HALVINGS_MAX && bulgePx > TOLERANCE_PX && lens.sees(middle[0], middle[1], chordPx + bulgePx)) {
      halve(a, (a + b) / 2, start, middle, halvings + 1);
      halve((a + b) / 2, b, middle, end, halvings + 1);
    } else {
      points.push(end);
    }
  };
  const stride = (to - from) / FIRST_PIECES;
  for (let piece = 0; piece < FIRST_PIECES; piece++) {
    const a = from + piece * stride;
    halve(a, a + stride, pointAt(a), pointAt(a + stride), 0);
  }
  return points;
}

/**
 * The part of a polygon that is in the picture.
 *
 * @param {Lens} lens
 * @param {Point[]} polygon
 */
export function clip(lens, polygon) {
  /** @type {((point: Point) => number)[]} How far a point is inside each side. */
  const sides = [
    ([x]) => x + MARGIN_PX,
    ([x]) => lens.width + MARGIN_PX - x,
    ([, y]) => y + MARGIN_PX,
    ([, y]) => lens.height + MARGIN_PX - y,
  ];
  return sides.reduce(
    (points, depthOf) =>
      points.flatMap((end, at) => {
        const start = points.at(at - 1) ?? end;
        const [before, after] = [depthOf(start), depthOf(end)];
        const share = before / (before - after);
        /** @type {Point} */
        const crossing = [start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share];
        return [...(before < 0 !== after < 0 ? [crossing] : []), ...(after >= 0 ? [end] : [])];
      }),
    polygon,
  );
}
