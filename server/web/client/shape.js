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
 * @param {Part} part
 * @param {Point} centreOfMassM
 */
export function arcsOf({ shape, positionM, angleRad }, centreOfMassM) {
  const [cos, sin, corners] = [Math.cos(angleRad), Math.sin(angleRad), cornersOf(shape)];
  const spanRad = (2 * Math.PI) / corners.length;
  return corners.map(([x, y], at) => ({
    xM: positionM[0] - centreOfMassM[0] + x * cos - y * sin,
    yM: positionM[1] - centreOfMassM[1] + x * sin + y * cos,
    radiusM: "radiusM" in shape ? shape.radiusM : 0,
    fromRad: angleRad - Math.PI / 2 + at * spanRad,
    toRad: angleRad - Math.PI / 2 + (at + 1) * spanRad,
  }));
}

/**
 * The radius of the circle round the centre of mass that just holds all of the parts.
 *
 * @param {Part[]} parts
 * @param {Point} centreOfMassM
 */
export function boundingRadiusM(parts, centreOfMassM) {
  const arcs = parts.flatMap((part) => arcsOf(part, centreOfMassM));
  return arcs.reduce((most, { xM, yM, radiusM }) => Math.max(most, Math.hypot(xM, yM) + radiusM), 0);
}

/**
 * The least width of any part. That of a concave polygon is measured from each edge to the farthest corner.
 *
 * @param {Part[]} parts
 */
export function thicknessM(parts) {
  const widthM = (/** @type {Part} */ { shape }) => {
    if ("radiusM" in shape) return 2 * shape.radiusM;
    const corners = cornersOf(shape);
    const acrossM = corners.map(([fromX, fromY], at) => {
      const [toX, toY] = corners.at(at - 1) ?? [fromX, fromY];
      const areasM2 = corners.map(([x, y]) => Math.abs((toX - fromX) * (y - fromY) - (toY - fromY) * (x - fromX)));
      return Math.max(...areasM2) / Math.hypot(toX - fromX, toY - fromY);
    });
    return Math.min(...acrossM);
  };
  return parts.reduce((least, part) => Math.min(least, widthM(part)), Infinity);
}
