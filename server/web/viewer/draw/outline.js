// A body's shape as a path.

import { TAU } from "../maths.js";
import { clip, flatten } from "./curve.js";

/** @import { Body, Part, Point, Primitive } from "../../client/index.js" */
/** @import { Lens } from "./lens.js" */

/** Every body's own path has this radius, so that none is too large or too small for a canvas's numbers. */
export const PATH_RADIUS = 100;
/** Above this radius a body is drawn by `clippedPath`. */
export const GIANT_PX = 4000;

/**
 * A primitive's corners, anticlockwise, or the centres of its round ends.
 *
 * @param {Primitive} shape
 * @returns {Point[]}
 */
function cornersOf(shape) {
  switch (shape.kind) {
    case "circle":
      return [[0, 0]];
    case "capsule":
      return [1, -1].map((side) => [(side * shape.lengthM) / 2, 0]);
    case "box":
      return [0, 1, 2, 3].map((at) => [(at % 3 ? -0.5 : 0.5) * shape.widthM, (at < 2 ? 0.5 : -0.5) * shape.heightM]);
    case "polygon": {
      const { pointsM } = shape;
      const twiceAreaM2 = pointsM.reduce((sum, [x, y], at) => {
        const [xBefore, yBefore] = pointsM.at(at - 1) ?? [x, y];
        return sum + xBefore * y - x * yBefore;
      }, 0);
      // Parts that ran opposite ways would leave a hole where they overlap.
      return twiceAreaM2 < 0 ? pointsM.toReversed() : pointsM;
    }
  }
}

/**
 * A part as arcs round the body's centre of mass. A corner is an arc with no radius.
 *
 * @param {Body} body
 * @param {Part} part
 */
function arcsOf({ centreOfMassM }, { shape, positionM, angleRad }) {
  const [cos, sin, corners] = [Math.cos(angleRad), Math.sin(angleRad), cornersOf(shape)];
  const spanRad = TAU / corners.length;
  return corners.map(([x, y], at) => ({
    xM: positionM[0] - centreOfMassM[0] + x * cos - y * sin,
    yM: positionM[1] - centreOfMassM[1] + x * sin + y * cos,
    radiusM: "radiusM" in shape ? shape.radiusM : 0,
    fromRad: angleRad - TAU / 4 + at * spanRad,
    toRad: angleRad - TAU / 4 + (at + 1) * spanRad,
  }));
}

/**
 * In the body's own axes, with a radius of `PATH_RADIUS`.
 *
 * @param {Body} body
 */
export function ownPath(body) {
  const [whole, unit] = [new Path2D(), PATH_RADIUS / body.radiusM];
  for (const part of body.parts) {
    const path = new Path2D();
    for (const { xM, yM, radiusM, fromRad, toRad } of arcsOf(body, part)) {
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
export function clippedPath(lens, body) {
  const [x, y, path] = [lens.x(body.place), lens.y(body.place), new Path2D()];
  const [cos, sin] = [Math.cos(body.angleRad) * lens.scale, Math.sin(body.angleRad) * lens.scale];
  /** @type {(xM: number, yM: number) => Point} */
  const project = (xM, yM) => [x + xM * cos - yM * sin, y - xM * sin - yM * cos];
  for (const part of body.parts) {
    const points = arcsOf(body, part).flatMap(({ xM, yM, radiusM, fromRad, toRad }) => {
      const pointAt = (/** @type {number} */ rad) =>
        project(xM + radiusM * Math.cos(rad), yM + radiusM * Math.sin(rad));
      return radiusM > 0 ? flatten(lens, pointAt, fromRad, toRad) : [project(xM, yM)];
    });
    clip(lens, points).forEach((point, at) => (at === 0 ? path.moveTo(...point) : path.lineTo(...point)));
    path.closePath();
  }
  return path;
}
