// What lies behind the bodies.

import { Place } from "../../client/index.js";
import { contextOf } from "../dom.js";
import { TAU, ramp, scatter } from "../maths.js";
import { clouds, picture } from "./noise.js";

/** @import { Body } from "../../client/index.js" */
/** @import { Lens } from "./lens.js" */

const PIXELS_PER_STAR = 2600;
/** The side of the square in which the dust repeats is between this and four times this. */
const DUST_TILE_PX_MIN = 220;
const MOTES_PER_TILE = 7;
/** A mote's streak is as long as its way in this time. */
const STREAK_S = 0.05;

/** @type {HTMLCanvasElement | undefined} */
let nebula;
/** @type {WeakMap<HTMLCanvasElement, HTMLCanvasElement>} Each canvas's sky, painted once for its size. */
const skies = new WeakMap();

/** @param {Lens} lens */
function paintSky({ context: { canvas }, width, height, density }) {
  nebula ??= picture(160, (x, y) => {
    const band = Math.exp(-3 * (y - 0.45 * x) ** 2);
    const blue = ramp(clouds(2 * x, 2 * y, 3, 5), 0.3, 0.9) * (0.35 + band);
    const violet = ramp(clouds(1.5 * x, 1.5 * y, 11, 4), 0.4, 0.9) * band;
    return [5 + 3 * blue + 17 * violet, 7 + 11 * blue + 3 * violet, 14 + 22 * blue + 17 * violet];
  });
  const sky = Object.assign(document.createElement("canvas"), { width: canvas.width, height: canvas.height });
  const [context, side] = [contextOf(sky, false), Math.max(width, height)];
  context.scale(density, density);
  context.drawImage(nebula, (width - side) / 2, (height - side) / 2, side, side);
  for (let star = 0; star < (width * height) / PIXELS_PER_STAR; star++) {
    const brightness = scatter(4 * star) ** 5;
    // Dim and tinted, so that none is taken for a body.
    context.fillStyle = `hsl(${scatter(4 * star + 1) < 0.75 ? 220 : 30} 70% 85% / ${0.13 + 0.35 * brightness})`;
    context.beginPath();
    context.arc(scatter(4 * star + 2) * width, scatter(4 * star + 3) * height, 0.55 + 0.5 * brightness, 0, TAU);
    context.fill();
  }
  return sky;
}

/** @param {Lens} lens */
export function drawSky(lens) {
  const { context, width, height } = lens;
  if (width === 0 || height === 0) return;
  let sky = skies.get(context.canvas);
  if (sky?.width !== context.canvas.width || sky.height !== context.canvas.height) {
    skies.set(context.canvas, (sky = paintSky(lens)));
  }
  context.drawImage(sky, 0, 0, width, height);
}

/**
 * Dust that moves as a body does, or else stands still, so that the ship's speed can be seen.
 *
 * @param {Lens} lens
 * @param {Body | null} reference
 */
export function drawDust(lens, reference) {
  const { context, camera, scale } = lens;
  const { place, vxMS, vyMS } = reference ?? { place: new Place(), vxMS: 0, vyMS: 0 };
  const [originX, originY] = [lens.x(place), lens.y(place)];
  const [streakX, streakY] = [(camera.vxMS - vxMS) * STREAK_S * scale, (vyMS - camera.vyMS) * STREAK_S * scale];
  const calm = 1 - ramp(Math.hypot(streakX, streakY), 60, 200);
  const level = Math.log2(DUST_TILE_PX_MIN / scale);
  // Two sizes of tile, one fading in as the other fades out, so that a zoom has no jumps.
  for (const octave of [Math.ceil(level), Math.ceil(level) + 1]) {
    const tilePx = 2 ** octave * scale;
    context.globalAlpha = 0.4 * calm * (1 - Math.abs(octave - level - 1));
    context.beginPath();
    for (let mote = 0; mote < MOTES_PER_TILE; mote++) {
      const [u, v] = [scatter(99 * octave + 2 * mote), scatter(99 * octave + 2 * mote + 1)];
      for (let x = ((originX + u * tilePx) % tilePx) - tilePx; x < lens.width; x += tilePx) {
        for (let y = ((originY + v * tilePx) % tilePx) - tilePx; y < lens.height; y += tilePx) {
          context.moveTo(x, y);
          context.lineTo(x + streakX + 1, y + streakY);
        }
      }
    }
    lens.stroke("#8fb4ff");
  }
  lens.reset();
}
