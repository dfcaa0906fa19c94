// What a body meets and is joined to, and changes to that and to its parts.

import { broken } from "./error.js";
import { readLayer, readPart, readPoint } from "./shape.js";

/** @import { Reader } from "./bytes.js" */
/** @import { Entry } from "./decode.js" */
/** @import { Part, Point } from "./shape.js" */

/**
 * @typedef {object} Collider
 * @property {number} layer The one that the body is in.
 * @property {bigint} ignores A bit for each layer that it passes through.
 * @property {number | null} massLog2 Of its kilograms, rounded down: 127 if nothing moves it, null if it stops nothing.
 * @property {boolean} isTrigger Whether it only notices what enters it.
 */

/** @typedef {"rod" | "weld" | "hinge" | "slider" | "rope" | "spring"} JointKind */

/**
 * A joint, as one of its bodies lists it.
 *
 * @typedef {object} ListedJoint
 * @property {bigint} id
 * @property {JointKind} kind
 * @property {bigint} other The body at its other end, which may not be in view.
 * @property {[Point, Point]} anchorsM Its ends, in the coordinates of this body and of the other.
 * @property {number} lengthM That of a rod or a rope, or of a spring at rest. It is 0 for the others.
 */

/** @typedef {{ slot: number, removed: number[], added: Part[], collider: Collider, joints: ListedJoint[] | null }} Refit */

/** @type {JointKind[]} */
const JOINT_KINDS = ["rod", "weld", "hinge", "slider", "rope", "spring"];
const PARTS_MAX = 1024;

/**
 * @param {Reader} reader
 * @returns {Collider}
 */
export function readCollider(reader) {
  return {
    layer: readLayer(reader),
    ignores: reader.bigUnsigned(),
    massLog2: reader.option(() => reader.signedByte()),
    isTrigger: reader.bool(),
  };
}

/**
 * @param {Reader} reader
 * @returns {ListedJoint[]}
 */
export function readJoints(reader) {
  return reader.list(() => ({
    id: reader.bigUnsigned(),
    kind: JOINT_KINDS[reader.unsigned(32)] ?? broken("a joint is of an unknown kind"),
    other: reader.bigUnsigned(),
    anchorsM: [readPoint(reader), readPoint(reader)],
    lengthM: Number(reader.bigSigned()) / 1000,
  }));
}

/**
 * @param {Reader} reader
 * @returns {Refit}
 */
export function readRefit(reader) {
  return {
    slot: reader.unsigned(16),
    removed: reader.list(() => reader.unsigned(32)),
    added: reader.list(() => readPart(reader)),
    collider: readCollider(reader),
    joints: reader.option(() => readJoints(reader)),
  };
}

/**
 * A new entry, which shares its parts with the old one unless they have changed.
 *
 * @param {Entry} entry
 * @param {Refit} refit
 * @returns {Entry}
 */
export function refitted(entry, { removed, added, collider, joints }) {
  const next = { ...entry, collider, joints: joints ?? entry.joints };
  if (removed.length + added.length === 0) return next;
  const parts = new Map(entry.parts.map((part) => [part.id, part]));
  for (const id of removed) parts.delete(id);
  // A map keeps the place of a key that it has, and puts a new one at the end.
  for (const part of added) parts.set(part.id, part);
  if (parts.size === 0 || parts.size > PARTS_MAX) broken(`a refit leaves a body with ${parts.size} parts`);
  return { ...next, parts: [...parts.values()] };
}

/**
 * @param {bigint} layers
 * @param {number} layer
 */
export function hasLayer(layers, layer) {
  return ((layers >> BigInt(layer)) & 1n) === 1n;
}

/**
 * Whether each stops the other.
 *
 * @param {Collider} one
 * @param {Collider} other
 */
export function meets(one, other) {
  const areSolid = one.massLog2 !== null && other.massLog2 !== null;
  return areSolid && !hasLayer(one.ignores, other.layer) && !hasLayer(other.ignores, one.layer);
}
