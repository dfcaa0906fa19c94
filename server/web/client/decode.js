// What a server sends.

import { readCollider, readJoints, readRefit } from "./appearance.js";
import { Reader } from "./bytes.js";
import { readDelta } from "./delta.js";
import { addressOf } from "./discovery.js";
import { broken } from "./error.js";
import { STILL } from "./motion.js";
import { VALUE_BYTES_MAX } from "./patch.js";
import { readShape } from "./shape.js";

/** @import { Collider, ListedJoint, Refit } from "./appearance.js" */
/** @import { Fall, Primary } from "./course.js" */
/** @import { Delta } from "./delta.js" */
/** @import { Address } from "./discovery.js" */
/** @import { Handling, Motion } from "./motion.js" */
/** @import { Splice } from "./patch.js" */
/** @import { Part, Point } from "./shape.js" */

/** @typedef {{ name: string, version: number }} Label */
/** @typedef {[component: number, value: Uint8Array]} Tagged */
/** @typedef {{ stay: number, inputNumber: number, messageNumber: number }} Progress */

/**
 * @typedef {object} Welcome
 * @property {"welcome"} type
 * @property {number} tickRate
 * @property {number} tick
 * @property {bigint} player
 * @property {boolean} isResumed
 * @property {Label} game
 * @property {Label[]} components
 * @property {number} node
 * @property {Progress} progress
 * @property {number} gravityCutoffMS2
 */

/**
 * @typedef {object} Entry
 * @property {number} slot
 * @property {bigint} id
 * @property {string | null} name
 * @property {Part[]} parts
 * @property {Point} centreOfMassM
 * @property {number | null} gravityM3S2
 * @property {Collider} collider
 * @property {bigint | null} carrierId The body that it is aboard, in whose coordinates its motion then is.
 * @property {ListedJoint[]} joints
 * @property {Delta} motion
 * @property {Fall | null} fall
 * @property {Tagged[]} components
 */

/** @typedef {"node" | "player" | number} Subject */
/** @typedef {{ subject: Subject, component: number, value: Uint8Array | null }} Change */
/** @typedef {{ subject: Subject, component: number, splices: Splice[] }} Patch */
/** @typedef {{ subject: Subject, component: number, totalBytes: number, offset: number, bytes: Uint8Array }} Piece */
/** @typedef {{ series: bigint, sinceTick: number, next: number }} Numbering */
/** @typedef {{ id: bigint, handling: Handling | null, massKg: number, inertiaKgM2: number, parent: bigint | null }} Ship */
/** @typedef {{ motion: Motion, radiusM: number, bodies: number }} SentSwarm */

/**
 * @typedef {object} Sight
 * @property {"sight"} type
 * @property {number} tick
 * @property {number[]} left
 * @property {Delta} origin
 * @property {Entry[]} entered
 * @property {Refit[]} refits
 * @property {Change[]} changes
 * @property {Patch[]} patches
 * @property {Piece[]} pieces
 * @property {Ship | null | undefined} ship Undefined if it has not changed.
 * @property {SentSwarm[] | null} swarms
 * @property {number | null} messagesConfirmed
 * @property {Numbering | null} numbering
 * @property {Uint8Array[]} notices
 */

/** @typedef {{ slot: number, id: bigint, motion: Motion | null, quiet: Tagged[] | null }} Audited */
/** @typedef {{ type: "audit", tick: number, bodies: Audited[] }} Audit */
/** @typedef {{ type: "pong", roundTripMs: number }} Pong */
/** @typedef {{ type: "elsewhere", address: Address }} Elsewhere */
/** @typedef {{ type: "others", addresses: Address[] }} Others */
/** @typedef {Welcome | Sight | Audit | Pong | Elsewhere | Others} ServerMessage */
/** @typedef {{ slot: number, baseline: number, delta: Delta }} Correction */
/** @typedef {Correction & { primary: Primary | null | undefined, fraction: Fall["fraction"] }} FallCorrection */

/**
 * @typedef {object} Update
 * @property {number} number
 * @property {number} tick
 * @property {number} inputNumber
 * @property {number} slowdownPercent
 * @property {Correction[]} corrections
 * @property {FallCorrection[]} falls A primary is undefined if it is that of the baseline.
 * @property {{ slot: number, centreOfMassM: Point }[]} centres Those that differ from their baselines'.
 */

const PREFIX_BYTES = 4;
const MESSAGE_BYTES_MAX = 8 << 20;
const PRIMARY_M3_S2_MAX = 1e40;

/** @param {Reader} reader */
function readLabel(reader) {
  return { name: reader.text(), version: reader.unsigned(32) };
}

/** @param {Reader} reader */
function readTagged(reader) {
  return reader.list(/** @returns {Tagged} */ () => [reader.unsigned(16), reader.bytes()]);
}

/** @param {Reader} reader */
function readLine(reader) {
  return { xMm: reader.bigSigned(), yMm: reader.bigSigned(), vxMmS: reader.signed(32), vyMmS: reader.signed(32) };
}

/**
 * @param {Reader} reader
 * @returns {Welcome}
 */
function readWelcome(reader) {
  const tickRate = reader.unsigned(32);
  if (tickRate < 10 || tickRate > 240) broken("a tick rate is not from 10 to 240");
  return {
    type: "welcome",
    tickRate,
    tick: reader.unsigned(),
    player: reader.bigUnsigned(),
    isResumed: reader.bool(),
    game: readLabel(reader),
    components: reader.list(() => readLabel(reader)),
    node: reader.byte(),
    progress: { stay: reader.unsigned(), inputNumber: reader.unsigned(), messageNumber: reader.unsigned() },
    gravityCutoffMS2: reader.finite(),
  };
}

/**
 * @param {Reader} reader
 * @returns {Primary | null}
 */
function readPrimary(reader) {
  return reader.option(() => {
    const [id, gravityM3S2] = [reader.bigUnsigned(), reader.f64()];
    const isSound = gravityM3S2 > 0 && gravityM3S2 <= PRIMARY_M3_S2_MAX;
    return isSound ? { id, gravityM3S2 } : broken("a primary's gravity is not above 0 and at most 1e40");
  });
}

/**
 * @param {Reader} reader
 * @returns {Fall["fraction"]}
 */
function readFraction(reader) {
  return [reader.signedByte(), reader.signedByte()];
}

/**
 * @param {Reader} reader
 * @returns {Point}
 */
function readCentre(reader) {
  return [reader.finite(), reader.finite()];
}

/** @param {Reader} reader */
function readCorrection(reader) {
  return { slot: reader.unsigned(16), baseline: reader.unsigned(), delta: readDelta(reader) };
}

/**
 * @param {Reader} reader
 * @returns {Entry}
 */
function readEntry(reader) {
  return {
    slot: reader.unsigned(16),
    id: reader.bigUnsigned(),
    name: reader.option(() => reader.text()),
    parts: readShape(reader),
    centreOfMassM: reader.bool() ? readCentre(reader) : [0, 0],
    gravityM3S2: reader.option(() => reader.finite()),
    collider: readCollider(reader),
    carrierId: reader.option(() => reader.bigUnsigned()),
    joints: readJoints(reader),
    motion: readDelta(reader),
    fall: reader.option(() => ({ primary: readPrimary(reader), fraction: readFraction(reader) })),
    components: readTagged(reader),
  };
}

/**
 * @param {Reader} reader
 * @returns {Subject}
 */
function readSubject(reader) {
  const choice = reader.unsigned(32);
  if (choice > 2) broken("a change has an unknown subject");
  return choice === 0 ? "node" : choice === 1 ? "player" : reader.unsigned(16);
}

/**
 * @param {Reader} reader
 * @returns {Change}
 */
function readChange(reader) {
  return { subject: readSubject(reader), component: reader.unsigned(16), value: reader.option(() => reader.bytes()) };
}

/**
 * @param {Reader} reader
 * @returns {Patch}
 */
function readPatch(reader) {
  const readSplice = () => ({ kept: reader.unsigned(32), removed: reader.unsigned(32), bytes: reader.bytes() });
  return { subject: readSubject(reader), component: reader.unsigned(16), splices: reader.list(readSplice) };
}

/**
 * @param {Reader} reader
 * @returns {Piece}
 */
function readPiece(reader) {
  const [subject, component, totalBytes] = [readSubject(reader), reader.unsigned(16), reader.unsigned(32)];
  if (totalBytes > VALUE_BYTES_MAX) broken("a component is over 8 MiB");
  return { subject, component, totalBytes, offset: reader.unsigned(32), bytes: reader.bytes() };
}

/**
 * @param {Reader} reader
 * @returns {Ship}
 */
function readShip(reader) {
  const readLimit = () => {
    const limit = reader.f64();
    return limit >= 0 && limit <= 1e6 ? limit : broken("a ship's handling is not from 0 to 1e6");
  };
  const readMass = () => {
    const mass = reader.finite();
    return mass > 0 ? mass : broken("a ship's mass or inertia is not above zero");
  };
  return {
    id: reader.bigUnsigned(),
    handling: reader.option(() => ({
      accelerationMS2: readLimit(),
      spinRadS: readLimit(),
      spinChangeRadS2: readLimit(),
    })),
    massKg: readMass(),
    inertiaKgM2: readMass(),
    parent: reader.option(() => reader.bigUnsigned()),
  };
}

/**
 * @param {Reader} reader
 * @returns {Sight}
 */
function readSight(reader) {
  const readSwarm = () => ({
    motion: { ...STILL, ...readLine(reader) },
    radiusM: Number(reader.bigSigned()) / 1000,
    bodies: reader.unsigned(),
  });
  return {
    type: "sight",
    tick: reader.unsigned(),
    left: reader.list(() => reader.unsigned(16)),
    origin: readDelta(reader),
    entered: reader.list(() => readEntry(reader)),
    refits: reader.list(() => readRefit(reader)),
    changes: reader.list(() => readChange(reader)),
    patches: reader.list(() => readPatch(reader)),
    pieces: reader.list(() => readPiece(reader)),
    ship: reader.bool() ? reader.option(() => readShip(reader)) : undefined,
    swarms: reader.option(() => reader.list(readSwarm)),
    messagesConfirmed: reader.option(() => reader.unsigned()),
    numbering: reader.option(() => ({
      series: reader.bigUnsigned(),
      sinceTick: reader.unsigned(),
      next: reader.unsigned(),
    })),
    notices: reader.list(() => reader.bytes()),
  };
}

/**
 * @param {Reader} reader
 * @returns {Audited}
 */
function readAudited(reader) {
  return {
    slot: reader.unsigned(16),
    id: reader.bigUnsigned(),
    motion: reader.option(() => ({ ...readLine(reader), angle: reader.bigUnsigned(), spinRadS: reader.finite() })),
    quiet: reader.option(() => readTagged(reader)),
  };
}

/**
 * The node will refuse another version by itself, and the first hash is for native clients.
 *
 * @param {Reader} reader
 * @returns {Address}
 */
function readAddress(reader) {
  const [, quic, , hash] = [reader.unsigned(32), reader.text(), reader.text(), reader.text()];
  return addressOf(quic, hash, reader.bool() ? reader.text() : null) ?? broken("a node's address is malformed");
}

/**
 * @param {Uint8Array} bytes
 * @returns {ServerMessage}
 */
export function decodeMessage(bytes) {
  return Reader.whole(bytes, (reader) => {
    switch (reader.unsigned(32)) {
      case 0:
        return readWelcome(reader);
      case 1:
        return readSight(reader);
      case 2:
        return { type: "audit", tick: reader.unsigned(), bodies: reader.list(() => readAudited(reader)) };
      case 3:
        return { type: "pong", roundTripMs: reader.unsigned(32) / 1000 };
      case 4:
        return { type: "elsewhere", address: readAddress(reader) };
      case 5:
        return { type: "others", addresses: reader.list(() => readAddress(reader)) };
      default:
        return broken("a message is of an unknown kind");
    }
  });
}

/**
 * @param {Uint8Array} bytes
 * @returns {Update}
 */
export function decodeUpdate(bytes) {
  const update = Reader.whole(bytes, (reader) => ({
    number: reader.unsigned(),
    tick: reader.unsigned(),
    inputNumber: reader.unsigned(),
    slowdownPercent: reader.signed(16),
    corrections: reader.list(() => readCorrection(reader)),
    falls: reader.list(() => ({
      ...readCorrection(reader),
      primary: reader.bool() ? readPrimary(reader) : undefined,
      fraction: readFraction(reader),
    })),
    centres: reader.list(() => ({ slot: reader.unsigned(16), centreOfMassM: readCentre(reader) })),
  }));
  return update.slowdownPercent <= 100 ? update : broken("a slowdown is over 100%");
}

/** Cuts a stream into its messages, however its chunks fall. */
export class Deframer {
  /** What is being filled: a length, or the message after it. */
  #piece = new Uint8Array(PREFIX_BYTES);
  #isLength = true;
  #filled = 0;

  /** @param {Uint8Array} chunk */
  *take(chunk) {
    for (let at = 0; at < chunk.length;) {
      const taken = chunk.subarray(at, at + this.#piece.length - this.#filled);
      this.#piece.set(taken, this.#filled);
      at += taken.length;
      this.#filled += taken.length;
      if (this.#filled < this.#piece.length) return;
      const [whole, wasLength] = [this.#piece, this.#isLength];
      const nextBytes = wasLength ? new DataView(whole.buffer).getUint32(0, true) : PREFIX_BYTES;
      if (nextBytes === 0 || nextBytes > MESSAGE_BYTES_MAX) broken(`a message has ${nextBytes} bytes`);
      [this.#piece, this.#isLength, this.#filled] = [new Uint8Array(nextBytes), !wasLength, 0];
      if (!wasLength) yield whole;
    }
  }
}
