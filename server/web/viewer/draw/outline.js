// A body's shape as a path.

import { arcsOf } from "../../client/shape.js";
import { clip, flatten } from "./curve.js";

/** @import { Body, Point } from "../../client/index.js" */
/** @import { Lens } from "./lens.js" */

/** Every body's own path has this radius, so that none is too large or too small for a canvas's numbers. */
export const PATH_RADIUS = 100;
/** Above this radius a body is drawn by `clippedPath`. */
export const GIANT_PX = 4000;

/**
 * Goes into the coordinates of the path that suits a body's size, and gives the length of a pixel in them.
 *
 * @param {Lens} lens
 * @param {Body} body
 */
export function enterPath(lens, body) {
  const radiusPx = body.radiusM * lens.scale;
  if (radiusPx > GIANT_PX) {
    lens.enter(0, 0, 0, 1);
    lens.context.scale(1, -1);
    return 1;
  }
  lens.enter(lens.x(body.place), lens.y(body.place), body.angleRad, radiusPx / PATH_RADIUS);
  return PATH_RADIUS / radiusPx;
}

/**
 * In the body's own axes, with a radius of `PATH_RADIUS`.
 *
 * @param {Body} body
 */
export function ownPath(body, parts = body.parts) {
  const [whole, unit] = [new Path2D(), PATH_RADIUS / body.radiusM];
  for (const part of parts) {
    const path = new Path2D();
    for (const { xM, yM, radiusM, fromRad, toRad } of arcsOf(part, body.centreOfMassM)) {
      if (radiusM > 0) path.arc(xM * unit, yM * unit, radiusM * unit, fromRad, toRad);
      else path.lineTo(xM * unit, yM * unit);
    }
    path.closePath();
    whole.addPath(path);
  }
  return whole;
}

/**
 * In pixels, and only what is in the picture.
 *
 * @param {Lens} lens
 * @param {Body} body
 */
export function clippedPath(lens, body, parts = body.parts) {
  const [x, y, path] = [lens.x(body.place), lens.y(body.place), new Path2D()];
  const [cos, sin] = [Math.cos(body.angleRad) * lens.scale, Math.sin(body.angleRad) * lens.scale];
  /** @type {(xM: number, yM: number) => Point} */
  const project = (xM, yM) => [x + xM * cos - yM * sin, y - xM * sin - yM * cos];
  for (const part of parts) {
    const points = arcsOf(part, body.centreOfMassM).flatMap(({ xM, yM, radiusM, fromRad, toRad }) => {
      const pointAt = (/** @type {number} */ rad) =>
        project(xM + radiusM * Math.cos(rad), yM + radiusM * Math.sin(rad));
      return radiusM > 0 ? flatten(lens, pointAt, fromRad, toRad) : [project(xM, yM)];
    });
    clip(lens, points).forEach((point, at) => (at === 0 ? path.moveTo(...point) : path.lineTo(...point)));
    path.closePath();
  }
  return path;
}
