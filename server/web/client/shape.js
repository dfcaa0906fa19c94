// Bodies' outlines.

import { broken } from "./error.js";
import { radians } from "./motion.js";

/** @import { Reader } from "./bytes.js" */

/** @typedef {[x: number, y: number]} Point */

/**
 * A capsule lies along its x axis, with `lengthM` between the centres of its ends.
 *
 * @typedef {{ kind: "circle", radiusM: number }
 *   | { kind: "box", widthM: number, heightM: number }
 *   | { kind: "capsule", lengthM: number, radiusM: number }
 *   | { kind: "polygon", pointsM: Point[] }} Primitive
 */

/**
 * One piece of a body, in the body's own axes. A body that is not built of parts has one, with the id 0.
 *
 * @typedef {{ id: number, shape: Primitive, positionM: Point, angleRad: number, densityKgM2: number | null }} Part
 */

/**
 * @param {Reader} reader
 * @returns {Point}
 */
function readPoint(reader) {
  return [reader.signed() / 1000, reader.signed() / 1000];
}

/**
 * @param {Reader} reader
 * @returns {Primitive}
 */
function readPrimitive(reader) {
  const readLength = () => reader.signed() / 1000;
  switch (reader.unsigned(32)) {
    case 0:
      return { kind: "circle", radiusM: readLength() };
    case 1:
      return { kind: "box", widthM: readLength(), heightM: readLength() };
    case 2:
      return { kind: "capsule", lengthM: readLength(), radiusM: readLength() };
    case 3:
      return { kind: "polygon", pointsM: reader.list(() => readPoint(reader)) };
    default:
      return broken("a shape is of an unknown kind");
  }
}

/**
 * @param {Reader} reader
 * @returns {Part[]}
 */
export function readShape(reader) {
  if (!reader.bool()) {
    return [{ id: 0, shape: readPrimitive(reader), positionM: [0, 0], angleRad: 0, densityKgM2: null }];
  }
  return reader.list(() => ({
    id: reader.unsigned(32),
    shape: readPrimitive(reader),
    positionM: readPoint(reader),
    angleRad: radians(reader.bigUnsigned()),
    densityKgM2: reader.option(() => reader.finite()),
  }));
}

/** @param {Primitive} shape */
function reachM(shape) {
  switch (shape.kind) {
    case "circle":
      return shape.radiusM;
    case "box":
      return Math.hypot(shape.widthM, shape.heightM) / 2;
    case "capsule":
      return shape.lengthM / 2 + shape.radiusM;
    case "polygon":
      return shape.pointsM.reduce((most, point) => Math.max(most, Math.hypot(...point)), 0);
  }
}

/**
 * The radius of a circle round `centreM` that holds all of the parts.
 *
 * @param {Part[]} parts
 * @param {Point} centreM
 */
export function boundingRadiusM(parts, [xM, yM]) {
  const reach = (/** @type {Part} */ { positionM, shape }) =>
    Math.hypot(positionM[0] - xM, positionM[1] - yM) + reachM(shape);
  return parts.reduce((most, part) => Math.max(most, reach(part)), 0);
}
