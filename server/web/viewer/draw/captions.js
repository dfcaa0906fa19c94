// Words on the picture that keep out of each other's way.

/** @import { Lens } from "./lens.js" */

const CAPTIONS_MAX = 40;
/** About the width of one. */
export const CHARACTER_PX = 6.5;
const LINE_PX = 14;

/** Those of one frame. The first to want a spot gets it. */
export class Captions {
  /** @type {{ x: number, halfPx: number, top: number, bottom: number }[]} */
  #placed = [];

  /**
   * Says whether there was room.
   *
   * @param {Lens} lens
   * @param {string[]} lines
   * @param {number} x Their middle.
   * @param {number} top The middle of the first.
   * @param {string} colour
   */
  write(lens, lines, x, top, colour) {
    if (this.#placed.length === CAPTIONS_MAX) return false;
    const halfPx = (Math.max(...lines.map((line) => line.length)) * CHARACTER_PX) / 2;
    const bottom = top + lines.length * LINE_PX;
    if (this.#placed.some((it) => Math.abs(it.x - x) < it.halfPx + halfPx && it.top < bottom && top < it.bottom))
      return false;
    this.#placed.push({ x, halfPx, top, bottom });
    lines.forEach((line, at) => lens.write(line, x, top + at * LINE_PX, colour));
    return true;
  }
}
