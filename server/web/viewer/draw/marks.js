// The scale bar, the corners round a chosen body, and the ring round a goal.

import { length, roundLengthM } from "../units.js";
import { DIM, GOOD, INK, WARM } from "./palette.js";

/** @import { Body } from "../../client/index.js" */
/** @import { Lens } from "./lens.js" */

const BAR_PX_MAX = 170;
const MARGIN_PX = 22;
const RAISED_PX = 150;
/** From a goal's body to its ring. */
export const RING_GAP_PX = 12;

/**
 * @param {Lens} lens
 * @param {string} caption
 * @param {boolean} isRaised Whether the gauges are in its corner.
 */
export function drawScale(lens, caption, isRaised) {
  const barM = roundLengthM(Math.min(BAR_PX_MAX, lens.width / 3) / lens.scale);
  const [right, y] = [lens.width - MARGIN_PX, lens.height - (isRaised ? RAISED_PX : MARGIN_PX)];
  const left = right - barM * lens.scale;
  lens.line([
    [left, y - 6],
    [left, y],
    [right, y],
    [right, y - 6],
  ]);
  lens.stroke(INK);
  lens.write(length(barM), (left + right) / 2, y - 11, INK);
  if (caption) lens.write(caption, right, y - 42, DIM, "right");
}

/**
 * @param {Lens} lens
 * @param {Body} body
 */
export function drawReticle(lens, { place, radiusM }) {
  const [x, y, halfPx] = [lens.x(place), lens.y(place), Math.max(radiusM * lens.scale + 4, 10)];
  if (halfPx > lens.radiusPx / 2 || !lens.sees(x, y, halfPx)) return;
  const armPx = Math.min(halfPx / 2.5, 12);
  for (let corner = 0; corner < 4; corner++) {
    lens.enter(x, y, (corner * Math.PI) / 2, 1);
    lens.line([
      [halfPx - armPx, halfPx],
      [halfPx, halfPx],
      [halfPx, halfPx - armPx],
    ]);
    lens.stroke(`${WARM}c0`, 1.2);
  }
  lens.reset();
}

/**
 * @param {Lens} lens
 * @param {Body} body
 * @param {number} nowS
 */
export function drawGoalRing(lens, { place, radiusM }, nowS) {
  const [x, y, radiusPx] = [lens.x(place), lens.y(place), radiusM * lens.scale + RING_GAP_PX + 2 * Math.sin(4 * nowS)];
  if (radiusPx > lens.radiusPx || !lens.sees(x, y, radiusPx)) return;
  lens.circle(x, y, radiusPx);
  lens.stroke(`${GOOD}c0`, 1.5);
}
