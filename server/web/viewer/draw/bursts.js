// Hits and explosions.

import { TAU, scatter } from "../maths.js";
import { BURST_S } from "../scene.js";
import { drawGlow } from "./glow.js";
import { PAINTS, WARM } from "./palette.js";

/** @import { Scene } from "../scene.js" */
/** @import { Lens } from "./lens.js" */

const HIT_S = 0.45;

/**
 * @param {Lens} lens
 * @param {Scene} scene
 */
export function drawBursts(lens, scene) {
  const { context } = lens;
  context.globalCompositeOperation = "lighter";
  for (const { kind, place, vxMS, vyMS, startS, radiusM, role, seed } of scene.bursts) {
    const [ageS, isBlast] = [scene.nowS - startS, kind === "blast"];
    const left = 1 - ageS / (isBlast ? BURST_S : HIT_S);
    const now = place.moved(vxMS * ageS, vyMS * ageS);
    const [x, y] = [lens.x(now), lens.y(now)];
    const reachPx = Math.min((isBlast ? 3 * radiusM + 14 : 9) * lens.scale, lens.radiusPx);
    if (left <= 0 || left > 1 || reachPx < 1 || !lens.sees(x, y, 2 * reachPx)) continue;

    const spread = 1 - left ** 3;
    context.globalAlpha = left ** 2;
    drawGlow(lens, x, y, reachPx * (0.8 + 0.6 * spread), "#ff8a3c");
    drawGlow(lens, x, y, reachPx * 0.6 * left, "#ffffff");
    if (isBlast) {
      lens.circle(x, y, 1.3 * reachPx * spread);
      lens.stroke(`${WARM}80`, 0.5 + 2.5 * left);
    }
    context.globalAlpha = left;
    context.beginPath();
    for (let spark = 0; spark < (isBlast ? 30 : 10); spark++) {
      const turnRad = TAU * scatter(seed + 2 * spark);
      const outPx = reachPx * spread * (0.3 + 1.2 * scatter(seed + 2 * spark + 1));
      const inPx = Math.max(outPx * (1 - 0.3 * left) - 1.5, 0);
      context.moveTo(x + inPx * Math.cos(turnRad), y + inPx * Math.sin(turnRad));
      context.lineTo(x + outPx * Math.cos(turnRad), y + outPx * Math.sin(turnRad));
    }
    lens.stroke(isBlast ? PAINTS[role].edge : PAINTS.shot.edge, 1.4);
  }
  lens.reset();
}
