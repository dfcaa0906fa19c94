// Soft light.

import { sprite } from "../dom.js";

/** @import { Lens } from "./lens.js" */

/** @type {Map<string, HTMLCanvasElement>} */
const glows = new Map();

/**
 * @param {Lens} lens
 * @param {number} x
 * @param {number} y
 * @param {number} radius
 * @param {string} colour One of a few, as `#rrggbb`: each is kept for good.
 */
export function drawGlow({ context }, x, y, radius, colour) {
  const glow =
    glows.get(colour) ??
    sprite(128, (context) => {
      const light = context.createRadialGradient(64, 64, 0, 64, 64, 64);
      ["ff", "90", "48", "22", "0e", "04", "00"].forEach((alpha, at) => light.addColorStop(at / 6, colour + alpha));
      context.fillStyle = light;
      context.fillRect(0, 0, 128, 128);
    });
  glows.set(colour, glow);
  context.drawImage(glow, x - radius, y - radius, 2 * radius, 2 * radius);
}
