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
 * @typedef {object} Part
 * @property {number} id
 * @property {Primitive} shape
 * @property {Point} positionM
 * @property {number} angleRad
 * @property {number | null} densityKgM2 Its own, if not the body's.
 * @property {number | null} layer Likewise. What ignores that layer passes over this part, and can stand on it.
 */

const LAYERS = 64;

/** @type {WeakMap<Part[], number>} */
const reaches = new WeakMap();

/** @param {Reader} reader */
export function readLayer(reader) {
  const layer = reader.byte();
  return layer < LAYERS ? layer : broken("a layer is not under 64");
}

/**
 * @param {Reader} reader
 * @returns {Point}
 */
export function readPoint(reader) {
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
 * @returns {Pick<Part, "layer" | "densityKgM2">}
 */
function readMaterial(reader) {
  switch (reader.unsigned(32)) {
    case 0:
      return { layer: null, densityKgM2: null };
    case 1:
      return { layer: null, densityKgM2: reader.finite() };
    case 2:
      return { layer: readLayer(reader), densityKgM2: reader.option(() => reader.finite()) };
    default:
      return broken("a part's material is of an unknown kind");
  }
}

/**
 * @param {Reader} reader
 * @returns {Part}
 */
export function readPart(reader) {
  return {
    id: reader.unsigned(32),
    shape: readPrimitive(reader),
    positionM: readPoint(reader),
    angleRad: radians(reader.bigUnsigned()),
    ...readMaterial(reader),
  };
}

/**
 * @param {Reader} reader
 * @returns {Part[]}
 */
export function readShape(reader) {
  if (reader.bool()) return reader.list(() => readPart(reader));
  return [{ id: 0, shape: readPrimitive(reader), positionM: [0, 0], angleRad: 0, layer: null, densityKgM2: null }];
}

/**
 * A primitive's corners, anticlockwise, or the centres of its round ends.
 *
 * @param {Primitive} shape
 * @returns {Point[]}
 */
export function cornersOf(shape) {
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
 * The same round the shape's origin, rounded up to a millimetre as the server has it.
 *
 * @param {Part[]} parts
 */
export function reachM(parts) {
  let radiusM = reaches.get(parts);
  // Metres are inexact, and a whole number of millimetres must not round up to the next.
  if (radiusM === undefined)
    reaches.set(parts, (radiusM = Math.ceil(boundingRadiusM(parts, [0, 0]) * 1000 - 1e-6) / 1000));
  return radiusM;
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
