// Ropes, rods, springs and the marks of the other joints.

import { DIM, INK, WARM } from "./palette.js";

/** @import { Joint, Point } from "../../client/index.js" */
/** @import { Scene } from "../scene.js" */
/** @import { Lens } from "./lens.js" */

/** A shorter joint is not drawn, nor a mark if both of its bodies have a smaller radius. */
const SHOWN_PX_MIN = 6;
/** A canvas cannot place a longer line well. */
const SPAN_PX_MAX = 1e6;
const MARK_PX = 3.5;
const COILS_MAX = 9;
const COIL_PX_MIN = 7;
const ROPE_PIECES = 32;
/** A rope that falls short of its length by less than this share is taut. */
const SLACK_SHARE_MIN = 0.005;

/**
 * @param {Lens} lens
 * @param {Scene} scene
 */
export function drawJoints(lens, scene) {
  lens.context.lineJoin = "round";
  for (const joint of scene.frame.joints()) {
    const [{ kind, bodies, anchors }, lengthPx] = [joint, joint.lengthM * lens.scale];
    const [x, y] = [lens.x(anchors[0]), lens.y(anchors[0])];
    const [alongX, alongY] = [lens.x(anchors[1]) - x, y - lens.y(anchors[1])];
    const spanPx = Math.hypot(alongX, alongY);
    const reachPx = Math.max(spanPx, lengthPx);
    if (reachPx > SPAN_PX_MAX || !lens.sees(x, y, reachPx + MARK_PX)) continue;
    const hasMarks = bodies.some((it) => it.radiusM * lens.scale >= SHOWN_PX_MIN);
    if (kind === "weld" || kind === "hinge") {
      lens.enter(x, y, bodies[0].angleRad, 1);
      if (hasMarks) drawMark(lens, 0, kind === "weld");
    } else {
      lens.enter(x, y, Math.atan2(alongY, alongX), 1);
      if (reachPx >= SHOWN_PX_MIN) drawSpan(lens, kind, spanPx, lengthPx);
      if (hasMarks) for (const at of [0, spanPx]) drawMark(lens, at, kind === "slider", 0.7 * MARK_PX);
    }
  }
  lens.reset();
}

/**
 * From the origin along x.
 *
 * @param {Lens} lens
 * @param {Joint["kind"]} kind
 * @param {number} spanPx
 * @param {number} lengthPx
 */
export function drawSpan(lens, kind, spanPx, lengthPx) {
  /** @type {(count: number, asidePx: (at: number) => number) => void} */
  const trace = (count, asidePx) =>
    lens.line(
      Array.from({ length: count + 1 }, /** @returns {Point} */ (_, at) => [(spanPx * at) / count, asidePx(at)]),
    );
  if (kind === "rope") {
    // With no down to sag to, it lies in a wave that takes up about its slack.
    const isSlack = spanPx < lengthPx * (1 - SLACK_SHARE_MIN);
    const wavePx = isSlack ? Math.sqrt(lengthPx ** 2 - spanPx ** 2) / 4.3 : 0;
    trace(ROPE_PIECES, (at) => wavePx * Math.sin((2 * Math.PI * at) / ROPE_PIECES));
    lens.stroke(isSlack ? `${WARM}90` : WARM, 1.5);
  } else if (kind === "spring") {
    const coils = Math.min(Math.ceil(Math.max(lengthPx, spanPx) / COIL_PX_MIN), COILS_MAX);
    const [count, widthPx] = [2 * coils + 4, Math.min(Math.max(lengthPx, spanPx / 2) / 10, 7)];
    trace(count, (at) => (at < 2 || at > count - 2 ? 0 : at % 2 ? widthPx : -widthPx));
    lens.stroke(INK, 1.2);
  } else {
    trace(1, () => 0);
    lens.stroke(kind === "rod" ? INK : DIM, kind === "rod" ? 2.5 : 1.5);
  }
}

/**
 * @param {Lens} lens
 * @param {number} x
 * @param {boolean} isSquare Whether it holds the bodies from turning.
 * @param {number} radiusPx
 */
export function drawMark(lens, x, isSquare, radiusPx = MARK_PX) {
  if (isSquare) {
    lens.context.beginPath();
    lens.context.rect(x - radiusPx, -radiusPx, 2 * radiusPx, 2 * radiusPx);
  } else {
    lens.circle(x, 0, radiusPx);
  }
  lens.fill("#07101e");
  lens.stroke(INK, 1.2);
}
