// A client's copy of the bodies round it: messages go in, bodies and a receipt come out.

import { refitted } from "./appearance.js";
import { areEqual } from "./bytes.js";
import { courseAt } from "./course.js";
import { applyDelta } from "./delta.js";
import { broken } from "./error.js";
import { STILL, carriedBy, plus, positionOf } from "./motion.js";
import { patched } from "./patch.js";
import { add, length, scale } from "./vector.js";

/** @import { Course, StampedCourse } from "./course.js" */
/** @import { Audit, Change, Correction, Entry, FallCorrection, Patch, Piece, SentSwarm, Ship, Sight, Subject, Update, Welcome } from "./decode.js" */
/** @import { Receipt } from "./encode.js" */
/** @import { Motion } from "./motion.js" */
/** @import { Schema } from "./schema.js" */
/** @import { Point } from "./shape.js" */

/** @typedef {StampedCourse & { centreOfMassM: Point }} KeptCourse Each is of the centre of mass that the body then had. */

/**
 * How the copy compares with the truth.
 *
 * @typedef {object} Agreement
 * @property {number} bodies How many the server says that the client has.
 * @property {number} quiet How many of those have not changed lately, and must be exact, but for a fall.
 * @property {number} wrong How many are missing, extra, or quiet and not exact.
 * @property {number[]} errorsM How far off each is that falls, or is not quiet.
 */

const NOT_IN_VIEW = "a body that is not in view has changed";
const BASELINES_MAX = 16;
/** Baselines up to this build on the newest motion. */
const NEWEST_CODES = 16;
/** The longest chain of primaries that is followed. It keeps a circle of them from being followed for ever. */
export const PRIMARIES_MAX = 8;

/** The components of a body, the node or the player. */
class ComponentSet {
  /** @type {Map<number, Uint8Array>} */
  bytes = new Map();
  /** @type {Record<string, unknown>} */
  values = Object.create(null);
}

/** A body in view. */
export class ReplicaBody extends ComponentSet {
  /**
   * Courses that the server may still build on, oldest first.
   *
   * @type {KeptCourse[]}
   */
  earlier = [];
  /**
   * What it coasts from while its primary is not in view. A datagram can come before the primary, or after it has left.
   *
   * @type {StampedCourse}
   */
  standIn = { tick: 0, motion: STILL, fall: null };
  #others;

  /**
   * @param {Entry} entry
   * @param {KeptCourse} newest
   * @param {ReadonlyMap<bigint, ReplicaBody>} others The bodies in view, among which its primary or its carrier is.
   */
  constructor(entry, newest, others) {
    super();
    /** How it looks now. A change replaces this, so that it is quick to notice. */
    this.entry = entry;
    this.newest = newest;
    this.#others = others;
  }

  /** @returns {ReplicaBody | undefined} The body that it falls round, if that is in view. */
  get primary() {
    const id = this.newest.fall?.primary?.id;
    return id === undefined ? undefined : this.#others.get(id);
  }

  /** @returns {ReplicaBody | undefined} The body that it is aboard, if that is in view. */
  get carrier() {
    const { carrierId } = this.entry;
    return carrierId === null ? undefined : this.#others.get(carrierId);
  }

  /** A passenger may be left a moment longer than its carrier, and is nowhere meanwhile. */
  get canBePlaced() {
    return this.entry.carrierId === null || this.carrier !== undefined;
  }

  /**
   * Its motion in its carrier's coordinates, if it has one.
   *
   * @param {number} tick
   * @param {number} rate
   */
  aboardAt(tick, rate) {
    return this.entry.carrierId === null ? null : courseAt(this.newest, tick, rate).motion;
  }

  /**
   * The acceleration with which it falls.
   *
   * @param {number} tick
   * @param {number} rate
   * @param {number} depth How many satellites wait for the answer.
   * @returns {Point}
   */
  gravityAt(tick, rate, depth = 0) {
    const { newest, primary } = this;
    if (!primary || !newest.fall?.primary || depth === PRIMARIES_MAX) return [0, 0];
    const offsetM = positionOf(courseAt(newest, tick, rate).motion);
    const factor = length(offsetM) > 0 ? -newest.fall.primary.gravityM3S2 / length(offsetM) ** 3 : 0;
    return add(scale(offsetM, factor), primary.gravityAt(tick, rate, depth + 1));
  }

  /**
   * Its motion through the universe.
   *
   * @param {number} tick
   * @param {number} rate
   * @param {number} depth How many satellites wait for the answer.
   * @returns {Motion}
   */
  at(tick, rate, depth = 0) {
    const { newest, primary, carrier } = this;
    if (newest.fall?.primary && (!primary || depth === PRIMARIES_MAX)) return courseAt(this.standIn, tick, rate).motion;
    const { motion } = courseAt(newest, tick, rate);
    if (carrier && depth < PRIMARIES_MAX) {
      return carriedBy(motion, carrier.at(tick, rate, depth + 1), carrier.entry.centreOfMassM);
    }
    return primary ? plus(motion, primary.at(tick, rate, depth + 1)) : motion;
  }

  /**
   * @param {number} tick
   * @param {number} rate
   */
  renewStandIn(tick, rate) {
    this.standIn = { tick, motion: this.at(tick, rate), fall: null };
  }

  /**
   * @param {Correction | FallCorrection} correction
   * @param {Point | undefined} centreOfMassM Undefined if it is that of the baseline.
   * @param {number} tick
   * @param {number} rate
   */
  correct(correction, centreOfMassM, tick, rate) {
    const { baseline, delta } = correction;
    // A new primary may not be in view yet.
    if ("fraction" in correction && correction.primary !== undefined) this.renewStandIn(tick, rate);
    this.earlier.push(this.newest);
    /** @type {Course} */
    let expected = { motion: STILL, fall: null };
    let changeTick = tick;
    if (baseline > 0) {
      const keptTick = baseline > NEWEST_CODES ? tick - (baseline - NEWEST_CODES) : this.newest.tick;
      const kept = this.earlier.find((it) => it.tick === keptTick) ?? broken("a correction has no baseline");
      // Baselines only move forward, so those before this one are done with.
      this.earlier.splice(0, this.earlier.indexOf(kept));
      if (baseline <= NEWEST_CODES) changeTick = Math.max(tick - (baseline - 1), 0);
      expected = courseAt(kept, changeTick, rate);
      centreOfMassM ??= kept.centreOfMassM;
    }
    centreOfMassM ??= [0, 0];
    if (this.earlier.length === BASELINES_MAX) this.earlier.shift();
    /** @type {StampedCourse} */
    const changed = { tick: changeTick, motion: applyDelta(delta, expected.motion), fall: null };
    if ("fraction" in correction) {
      const { primary = expected.fall?.primary ?? null, fraction } = correction;
      changed.fall = { primary, fraction };
    }
    this.newest = { ...(changeTick === tick ? changed : courseAt(changed, tick, rate)), tick, centreOfMassM };
    const [xM, yM] = this.entry.centreOfMassM;
    if (xM !== centreOfMassM[0] || yM !== centreOfMassM[1]) this.entry = { ...this.entry, centreOfMassM };
  }
}

/** After an error it is of no more use, and the connection should be closed. */
export class Replica {
  /** @type {Map<number, ReplicaBody>} */
  #slots = new Map();
  #schema;
  #components;
  /** The large component that is under way, and how much of it has come. */
  #unfinished = { value: new Uint8Array(), length: 0 };
  /** @type {Map<bigint, ReplicaBody>} */
  bodies = new Map();
  node = new ComponentSet();
  player = new ComponentSet();
  /** @type {Ship | null} */
  ship = null;
  /** @type {{ tick: number, list: SentSwarm[] }} */
  swarms = { tick: 0, list: [] };
  /** @type {Receipt} */
  receipt = { sights: 0, update: 0, missed: 0 };

  /**
   * @param {Welcome} welcome
   * @param {Schema} schema
   */
  constructor(welcome, schema) {
    // Another build of the game may have more components, or another order.
    this.#components = welcome.components.map(
      ({ name, version }) =>
        schema.description.components.find((it) => it.name === name && it.version === version) ?? null,
    );
    this.#schema = schema;
    this.rate = welcome.tickRate;
    this.gravityCutoffMS2 = welcome.gravityCutoffMS2;
    /** The newest tick that the server has spoken of. */
    this.tick = welcome.tick;
    /** That of the newest update. Up to then, the ship's motion includes every confirmed input. */
    this.updateTick = welcome.tick;
  }

  get hasShip() {
    return this.ship !== null && this.bodies.has(this.ship.id);
  }

  /** @param {Sight} sight */
  handleSight(sight) {
    if (sight.left.some((slot) => this.#slots.get(slot)?.entry.gravityM3S2)) {
      for (const known of this.bodies.values()) if (known.primary) known.renewStandIn(sight.tick, this.rate);
    }
    for (const slot of sight.left) {
      const known = this.#slots.get(slot) ?? broken("a body left that was not in view");
      this.#slots.delete(slot);
      this.bodies.delete(known.entry.id);
    }
    const origin = applyDelta(sight.origin, STILL);
    for (const entry of sight.entered) {
      if (this.#slots.has(entry.slot) || this.bodies.has(entry.id)) broken("a body entered twice, or a taken slot");
      const { fall, centreOfMassM } = entry;
      const newest = { tick: sight.tick, motion: applyDelta(entry.motion, origin), fall, centreOfMassM };
      const known = new ReplicaBody(entry, newest, this.bodies);
      if (entry.fall?.primary && !known.primary) broken("a body entered before its primary");
      for (const [component, value] of entry.components) this.#set(known, component, value);
      this.#slots.set(entry.slot, known);
      this.bodies.set(entry.id, known);
    }
    for (const refit of sight.refits) {
      const known = this.#slots.get(refit.slot) ?? broken(NOT_IN_VIEW);
      known.entry = refitted(known.entry, refit);
    }
    for (const change of sight.changes) this.#change(change);
    for (const patch of sight.patches) this.#patch(patch);
    for (const piece of sight.pieces) this.#addPiece(piece);
    if (sight.ship !== undefined) this.ship = sight.ship;
    if (sight.swarms) this.swarms = { tick: sight.tick, list: sight.swarms };
    this.tick = Math.max(this.tick, sight.tick);
    this.receipt.sights++;
  }

  /** @param {Subject} subject */
  #holder(subject) {
    return (typeof subject === "number" ? this.#slots.get(subject) : this[subject]) ?? broken(NOT_IN_VIEW);
  }

  /** @param {Change} change */
  #change({ subject, component, value }) {
    this.#set(this.#holder(subject), component, value);
  }

  /** @param {Patch} patch */
  #patch({ subject, component, splices }) {
    const holder = this.#holder(subject);
    const old = holder.bytes.get(component) ?? broken("a patch is for a component that is not there");
    this.#set(holder, component, patched(old, splices));
  }

  /** @param {Piece} piece */
  #addPiece({ subject, component, totalBytes, offset, bytes }) {
    if (offset === 0) this.#unfinished = { value: new Uint8Array(totalBytes), length: 0 };
    const { value, length } = this.#unfinished;
    if (offset !== length || offset + bytes.length > value.length) broken("a piece of a component is out of place");
    value.set(bytes, offset);
    this.#unfinished.length += bytes.length;
    if (this.#unfinished.length === value.length) this.#change({ subject, component, value });
  }

  /**
   * @param {ComponentSet} holder
   * @param {number} component
   * @param {Uint8Array | null} value
   */
  #set(holder, component, value) {
    const known = this.#components[component];
    if (known === undefined) broken("a component is unknown");
    if (value) {
      if (known) holder.values[known.name] = this.#schema.decode(known.type, value);
      holder.bytes.set(component, value);
    } else {
      if (known) delete holder.values[known.name];
      holder.bytes.delete(component);
    }
  }

  /**
   * Says whether it was taken. One that a newer one has overtaken counts as lost.
   *
   * @param {Update} update
   */
  handleUpdate(update) {
    const step = update.number - this.receipt.update;
    if (step <= 0) return false;
    for (const correction of [...update.corrections, ...update.falls]) {
      // The stream may be ahead: the body has left, and its slot may hold a later one.
      const known = this.#slots.get(correction.slot);
      if (!known || known.newest.tick >= update.tick) continue;
      const centre = update.centres.find((it) => it.slot === correction.slot);
      known.correct(correction, centre?.centreOfMassM, update.tick, this.rate);
    }
    this.tick = Math.max(this.tick, update.tick);
    this.updateTick = update.tick;
    const skipped = 2 ** Math.min(step - 1, 32) - 1;
    this.receipt.missed = ((step < 32 ? this.receipt.missed << step : 0) | skipped) >>> 0;
    this.receipt.update = update.number;
    return true;
  }

  /**
   * @param {Audit} audit It must be the newest message from the stream.
   * @returns {Agreement}
   */
  check(audit) {
    /** @type {Agreement} */
    const agreement = { bodies: audit.bodies.length, quiet: 0, wrong: 0, errorsM: [] };
    let found = 0;
    for (const { slot, id, motion: truth, quiet } of audit.bodies) {
      const known = this.#slots.get(slot);
      if (known?.entry.id !== id) continue;
      found++;
      // A datagram may have overtaken the audit.
      if (!truth || known.newest.tick > audit.tick) continue;
      const copy = known.aboardAt(audit.tick, this.rate) ?? known.at(audit.tick, this.rate);
      if (quiet) {
        const keys = /** @type {(keyof Motion)[]} */ (Object.keys(STILL));
        const isExact =
          (known.newest.fall !== null || keys.every((key) => copy[key] === truth[key])) &&
          quiet.length === known.bytes.size &&
          quiet.every(([component, value]) => areEqual(value, known.bytes.get(component)));
        agreement.quiet++;
        agreement.wrong += Number(!isExact);
      }
      if (!quiet || known.newest.fall) {
        agreement.errorsM.push(Math.hypot(Number(copy.xMm - truth.xMm), Number(copy.yMm - truth.yMm)) / 1000);
      }
    }
    agreement.wrong += Math.max(audit.bodies.length, this.#slots.size) - found;
    return agreement;
  }
}
