// Bodies that are too small or too many for outlines.

import { contextOf } from "../dom.js";
import { TAU } from "../maths.js";

/** @import { Lens } from "./lens.js" */

/** Each call on a canvas costs microseconds, so beyond this many it is quicker to set their pixels. */
const CALLS_MAX = 1500;
/** A smaller dot is a square. */
const ROUND_PX_MIN = 1.1;

export class Dots {
  /** @type {Map<string, number[]>} For each colour, the x, y, radius and alpha of each dot. */
  #byColour = new Map();
  #count = 0;
  /** @type {{ context: CanvasRenderingContext2D, image: ImageData } | null} */
  #layer = null;

  /**
   * @param {string} colour
   * @param {number} x
   * @param {number} y
   * @param {number} radius
   * @param {number} alpha
   */
  add(colour, x, y, radius, alpha) {
    let dots = this.#byColour.get(colour);
    if (!dots) this.#byColour.set(colour, (dots = []));
    dots.push(x, y, radius, alpha);
    this.#count++;
  }

  /**
   * Draws and forgets them.
   *
   * @param {Lens} lens
   */
  flush(lens) {
    if (this.#count > CALLS_MAX) this.#setPixels(lens);
    else this.#call(lens);
    for (const dots of this.#byColour.values()) dots.length = 0;
    this.#count = 0;
  }

  /** @param {Lens} lens */
  #call({ context }) {
    for (const [colour, dots] of this.#byColour) {
      context.fillStyle = colour;
      for (let at = 0; at < dots.length; at += 4) {
        const [x = 0, y = 0, radius = 0, alpha = 0] = dots.slice(at, at + 4);
        context.globalAlpha = alpha;
        if (radius < ROUND_PX_MIN) {
          context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
        } else {
          context.beginPath();
          context.arc(x, y, radius, 0, TAU);
          context.fill();
        }
      }
    }
  }

  /** @param {Lens} lens */
  #setPixels(lens) {
    const [width, height] = [Math.ceil(lens.width), Math.ceil(lens.height)];
    if (this.#layer?.image.width !== width || this.#layer.image.height !== height) {
      const context = contextOf(Object.assign(document.createElement("canvas"), { width, height }));
      this.#layer = { context, image: context.createImageData(width, height) };
    }
    const { context, image } = this.#layer;
    const pixels = new Int32Array(image.data.buffer).fill(0);
    for (const [colour, dots] of this.#byColour) {
      // Red is a pixel's lowest byte, and alpha its highest.
      stamp(pixels, width, height, dots, parseInt(colour.slice(5, 7) + colour.slice(3, 5) + colour.slice(1, 3), 16));
    }
    context.putImageData(image, 0, 0);
    lens.context.globalAlpha = 1;
    lens.context.drawImage(context.canvas, 0, 0);
  }
}

/**
 * Sets the pixels of discs with soft edges. Where two overlap, the more solid shows.
 *
 * @param {Int32Array} pixels
 * @param {number} width
 * @param {number} height
 * @param {number[]} dots
 * @param {number} rgb
 */
function stamp(pixels, width, height, dots, rgb) {
  for (let at = 0; at < dots.length; at += 4) {
    const x = (dots[at] ?? 0) - 0.5;
    const y = (dots[at + 1] ?? 0) - 0.5;
    const reach = (dots[at + 2] ?? 0) + 0.5;
    const solid = (255 * (dots[at + 3] ?? 0)) | 0;
    // Near the edge the square of the distance will do for the distance, and needs no root.
    const slope = solid / (2 * reach - 1);
    const left = Math.max(x - reach + 1, 0) | 0;
    const right = Math.min(x + reach, width - 1) | 0;
    const bottom = Math.min(y + reach, height - 1) | 0;
    for (let row = Math.max(y - reach + 1, 0) | 0; row <= bottom; row++) {
      const room = reach * reach - (row - y) * (row - y);
      for (let column = left; column <= right; column++) {
        const alpha = Math.min(((room - (column - x) * (column - x)) * slope) | 0, solid);
        const index = row * width + column;
        if (alpha > (pixels[index] ?? 0) >>> 24) pixels[index] = (alpha << 24) | rgb;
      }
    }
  }
}
