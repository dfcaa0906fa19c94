// How far a ship is from a body and how fast it goes against it. The gauges, the pointers and the prompts all use
// these, and the sample game's rules measure in the same way.

import { Outline } from "../client/outline.js";
import { add, direction, unrotate } from "../client/vector.js";
import { relative } from "./maths.js";

/** @import { Body, Part, Point } from "../client/index.js" */

/** @type {WeakMap<Part[], Outline>} */
const outlines = new WeakMap();

/**
 * From a ship's centre to the nearest point of a body's surface.
 *
 * @param {Body} ship
 * @param {Body} body
 */
export function gapM(ship, body) {
  const { xM, yM } = relative(ship, body);
  return gapFromM(body, [xM, yM], 0);
}

/**
 * The same from any point, once the body has spun for a while.
 *
 * @param {Body} body
 * @param {Point} offsetM From its centre of mass.
 * @param {number} afterS
 */
export function gapFromM(body, offsetM, afterS) {
  const outline = outlines.get(body.parts) ?? new Outline(body.parts);
  outlines.set(body.parts, outline);
  const pointM = add(unrotate(direction(body.angleRad + body.spinRadS * afterS), offsetM), body.centreOfMassM);
  return Math.max(outline.nearest(pointM, Infinity)?.distanceM ?? 0, 0);
}

/**
 * A ship's velocity against a body's centre. It has none against a body that it is welded to, however that spins.
 *
 * @param {Body} ship
 * @param {Body | null} body
 * @returns {Point}
 */
export function driftMS(ship, body) {
  if (ship.joints.some(({ kind, other }) => kind === "weld" && other === body?.id)) return [0, 0];
  return [ship.vxMS - (body?.vxMS ?? 0), ship.vyMS - (body?.vyMS ?? 0)];
}
