// Pictures made of noise, so that the page needs to load none.

import { sprite } from "../dom.js";
import { ramp, scatter } from "../maths.js";

/**
 * Smooth noise from 0 to 1, with features from one unit across down to `2 ** -octaves`.
 *
 * @param {number} x
 * @param {number} y
 * @param {number} seed
 * @param {number} octaves
 */
export function clouds(x, y, seed, octaves) {
  let sum = 0;
  for (let octave = 0; octave < octaves; octave++) {
    const u = x * 2 ** octave + 0.37 * octave;
    const v = y * 2 ** octave + 0.61 * octave;
    const corner = Math.floor(u) + 1009 * Math.floor(v) + 100_003 * (seed + octave);
    const across = ramp(u - Math.floor(u), 0, 1);
    const down = ramp(v - Math.floor(v), 0, 1);
    const top = scatter(corner) * (1 - across) + scatter(corner + 1) * across;
    const bottom = scatter(corner + 1009) * (1 - across) + scatter(corner + 1010) * across;
    sum += (top * (1 - down) + bottom * down) / 2 ** (octave + 1);
  }
  return sum / (1 - 2 ** -octaves);
}

/**
 * @param {number} sizePx
 * @param {(x: number, y: number) => number[]} colourAt Red, green and blue, for each axis from -1 to 1.
 */
export function picture(sizePx, colourAt) {
  return sprite(sizePx, (context) => {
    const image = context.createImageData(sizePx, sizePx);
    image.data.fill(255);
    for (let at = 0; at < sizePx ** 2; at++) {
      const [x, y] = [at % sizePx, Math.floor(at / sizePx)];
      image.data.set(colourAt((2 * x + 1) / sizePx - 1, (2 * y + 1) / sizePx - 1), 4 * at);
    }
    context.putImageData(image, 0, 0);
  });
}
