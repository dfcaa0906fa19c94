// From the universe to one canvas, for one frame.

import { TAU, ramp } from "../maths.js";
import { FONT } from "./palette.js";

/** @import { Place } from "../../client/index.js" */
/** @import { Camera } from "../camera.js" */

/** The server shows nothing smaller than this share of a view's range, which is up to twice its radius. */
const SHOWN_SHARE_MIN = 2 / 16e6;

/** Pixels are CSS pixels, from the top left. */
export class Lens {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Camera} camera
   * @param {number} density The canvas's pixels for each CSS pixel.
   */
  constructor(context, camera, density) {
    this.context = context;
    this.camera = camera;
    this.density = density;
    this.scale = camera.scale;
    this.width = context.canvas.width / density;
    this.height = context.canvas.height / density;
    this.radiusPx = Math.max(Math.hypot(this.width, this.height) / 2, 1);
    this.reset();
  }

  /** @param {Place} place */
  x(place) {
    return this.width / 2 + place.xFrom(this.camera.centre) * this.scale;
  }

  /** @param {Place} place */
  y(place) {
    return this.height / 2 - place.yFrom(this.camera.centre) * this.scale;
  }

  /**
   * Whether any of a square is in the picture.
   *
   * @param {number} x
   * @param {number} y
   * @param {number} halfPx
   */
  sees(x, y, halfPx) {
    return x > -halfPx && y > -halfPx && x < this.width + halfPx && y < this.height + halfPx;
  }

  /**
   * From 0 to 1. Each size has faded out by the zoom at which the server stops sending it.
   *
   * @param {number} radiusM
   */
  presence(radiusM) {
    return ramp((2 * radiusM * this.scale) / (this.radiusPx * SHOWN_SHARE_MIN), 0.7, 3);
  }

  /** Goes back to CSS pixels, at full strength. */
  reset() {
    this.context.setTransform(this.density, 0, 0, this.density, 0, 0);
    this.context.globalAlpha = 1;
    this.context.globalCompositeOperation = "source-over";
  }

  /**
   * Puts the origin at a point, with x along an angle and y to its left.
   *
   * @param {number} x
   * @param {number} y
   * @param {number} angleRad
   * @param {number} unitPx
   */
  enter(x, y, angleRad, unitPx) {
    const { density } = this;
    const [cos, sin] = [Math.cos(angleRad) * unitPx * density, Math.sin(angleRad) * unitPx * density];
    this.context.setTransform(cos, -sin, -sin, -cos, x * density, y * density);
  }

  /**
   * Begins a path that is a circle.
   *
   * @param {number} x
   * @param {number} y
   * @param {number} radius
   */
  circle(x, y, radius) {
    this.context.beginPath();
    this.context.arc(x, y, radius, 0, TAU);
  }

  /**
   * Begins a path through points.
   *
   * @param {Iterable<readonly [number, number]>} points
   */
  line(points) {
    this.context.beginPath();
    for (const [x, y] of points) this.context.lineTo(x, y);
  }

  /**
   * Strokes the path.
   *
   * @param {string | CanvasGradient} colour
   */
  stroke(colour, width = 1) {
    this.context.strokeStyle = colour;
    this.context.lineWidth = width;
    this.context.stroke();
  }

  /**
   * Fills the path.
   *
   * @param {string | CanvasGradient} colour
   */
  fill(colour) {
    this.context.fillStyle = colour;
    this.context.fill();
  }

  /**
   * Writes with a dark edge, so that it can be read on anything.
   *
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {string} colour
   * @param {CanvasTextAlign} align
   */
  write(text, x, y, colour, align = "center") {
    const { context } = this;
    Object.assign(context, { font: `11px ${FONT}`, textAlign: align, textBaseline: "middle", lineJoin: "round" });
    Object.assign(context, { strokeStyle: "#05070ec0", lineWidth: 3, fillStyle: colour });
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }
}
