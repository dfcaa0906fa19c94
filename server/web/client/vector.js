// Sums on pairs of numbers.

/** @import { Point } from "./shape.js" */

/** @type {(a: Point, b: Point) => Point} */
export const add = (a, b) => [a[0] + b[0], a[1] + b[1]];

/** @type {(a: Point, b: Point) => Point} */
export const subtract = (a, b) => [a[0] - b[0], a[1] - b[1]];

/** @type {(a: Point, factor: number) => Point} */
export const scale = (a, factor) => [a[0] * factor, a[1] * factor];

/** @type {(a: Point, b: Point) => number} */
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1];

/** @type {(a: Point, b: Point) => number} */
export const cross = (a, b) => a[0] * b[1] - a[1] * b[0];

/** @type {(a: Point) => number} */
export const length = (a) => Math.sqrt(dot(a, a));

/** @type {(a: Point) => Point} A quarter turn anticlockwise. */
export const perpendicular = (a) => [-a[1], a[0]];

/** @type {(angleRad: number) => Point} */
export const direction = (angleRad) => [Math.cos(angleRad), Math.sin(angleRad)];

/** @type {(axis: Point, a: Point) => Point} From the axes whose x is the unit vector `axis`. */
export const rotate = (axis, a) => [axis[0] * a[0] - axis[1] * a[1], axis[1] * a[0] + axis[0] * a[1]];

/** @type {(axis: Point, a: Point) => Point} Into those axes. */
export const unrotate = (axis, a) => [dot(axis, a), cross(axis, a)];

/** @type {(a: Point) => Point} What has no length points along y, as on the server. */
export const unit = (a) => (length(a) > 0 ? scale(a, 1 / length(a)) : [0, 1]);

/** @type {(a: Point, most: number) => Point} */
export const limit = (a, most) => (length(a) > most ? scale(a, most / length(a)) : a);

/** @type {(a: Point, normal: Point) => Point} Without its part that goes into a surface. */
export const slide = (a, normal) => subtract(a, scale(normal, Math.min(dot(a, normal), 0)));
