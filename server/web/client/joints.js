// The joints of a frame.

/** @import { JointKind } from "./appearance.js" */
/** @import { Body } from "./body.js" */
/** @import { Place } from "./place.js" */

/**
 * @typedef {object} Joint
 * @property {bigint} id
 * @property {JointKind} kind
 * @property {[Body, Body]} bodies
 * @property {[Place, Place]} anchors Where it is fixed to each, as they are drawn.
 * @property {number} lengthM That of a rod or a rope, or of a spring at rest. It is 0 for the others.
 */

/**
 * Those of which both bodies are in view, in id order.
 *
 * @param {ReadonlyMap<bigint, Body>} bodies
 */
export function jointsAmong(bodies) {
  /** @type {Map<bigint, Joint>} Most are listed by both of their bodies. */
  const joints = new Map();
  for (const body of bodies.values()) {
    for (const { id, kind, other: otherId, anchorsM, lengthM } of body.joints) {
      const other = bodies.get(otherId);
      if (!other || joints.has(id)) continue;
      /** @type {[Place, Place]} */
      const anchors = [body.placeOf(anchorsM[0]), other.placeOf(anchorsM[1])];
      joints.set(id, { id, kind, bodies: [body, other], anchors, lengthM });
    }
  }
  return [...joints.values()].sort((a, b) => Number(a.id - b.id));
}
