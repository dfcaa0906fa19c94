// One connection's share of a session.

import { areEqual } from "./bytes.js";
import { encodePing, encodeReport } from "./encode.js";

/** @import { Transport } from "./carrier.js" */
/** @import { ServerClock } from "./clock.js" */
/** @import { Numbering, Welcome } from "./decode.js" */
/** @import { Address } from "./discovery.js" */
/** @import { InputBuffer } from "./inputs.js" */
/** @import { Replica } from "./replica.js" */

/** @typedef {{ welcome: Welcome, replica: Replica, clock: ServerClock }} ServerState */

/** Keeps a game that steers on every frame well under the server's limit. */
const REPORT_GAP_MS_MIN = 8;
/** How long an acknowledgement may be delayed to share a packet: when the server is waiting for it, and when not. */
export const RECEIPT_GAP_MS = 80;
export const RELAXED_GAP_MS = 300;
/** The gap when there is nothing to say. These reports also keep the connection alive. */
const REPORT_GAP_MS_MAX = 500;
/** How soon an unconfirmed input is first repeated, on a link that loses packets and on one that does not. */
const LOSSY_REPEAT_MS = 30;
const CLEAN_REPEAT_MS = 120;
const VIEWS_GAP_MS = 100;
const PING_GAP_MS = 1000;

/** Sends a value when it changes, throttled, since views change on every frame of a pan. */
class LatestValue {
  /** @type {Uint8Array | undefined} */
  #sent;
  #dueMs = -Infinity;

  /**
   * @param {Uint8Array | null} message
   * @param {number} nowMs
   */
  poll(message, nowMs) {
    if (!message || nowMs < this.#dueMs || areEqual(message, this.#sent)) return null;
    [this.#sent, this.#dueMs] = [message, nowMs + VIEWS_GAP_MS];
    return message;
  }
}

/** One connection, from before its handshake. What it knows of the server can still be read after its end. */
export class Link {
  isClosed = false;
  /** @type {Transport | null} */
  transport = null;
  /** @type {ServerState | null} */
  remote = null;
  /** @type {number | null} When its first sight came. */
  firstSightMs = null;
  /** @type {{ address: Address, heardMs: number } | null} Where its node has said that the player has gone. */
  redirect = null;
  views = new LatestValue();
  viewBodies = new LatestValue();
  operator = new LatestValue();
  /** @type {Numbering | null} The sequence number of its next notice. */
  numbering = null;
  awaitsAudit = false;
  /** @type {(code: number, reason: string) => void} Set by what carries it. */
  onClose = () => {};
  #reportedMs = -Infinity;
  #reportGapMs = 0;
  /** @type {number | null} The gap that an unconfirmed input last asked for. */
  #repeatGapMs = null;
  #pingDueMs = -Infinity;

  /**
   * @param {number} number A later connection has a higher one.
   * @param {Address | null} address With none, it is that of the server at which the client first joined.
   * @param {number} roundTripMs A guess, until its own server says.
   */
  constructor(number, address, roundTripMs) {
    this.number = number;
    this.address = address;
    this.roundTripMs = roundTripMs;
  }

  /** When `pollReport` next gives one, if nothing happens before. */
  get reportDueMs() {
    return this.#reportedMs + Math.max(this.#reportGapMs, REPORT_GAP_MS_MIN);
  }

  /**
   * Brings the next report forward.
   *
   * @param {number} gapMs
   */
  expediteReport(gapMs) {
    this.#reportGapMs = Math.min(this.#reportGapMs, gapMs);
  }

  handleNewInput() {
    [this.#reportGapMs, this.#repeatGapMs] = [0, null];
  }

  handleAllConfirmed() {
    if (this.#repeatGapMs === this.#reportGapMs) this.#reportGapMs = RELAXED_GAP_MS;
    this.#repeatGapMs = null;
  }

  /**
   * @param {InputBuffer} inputs
   * @param {number} nowMs
   */
  pollReport(inputs, nowMs) {
    if (this.isClosed || !this.remote || nowMs < this.reportDueMs) return null;
    const report = inputs.report(this.remote.replica.receipt);
    const firstGapMs = report.receipt.missed ? LOSSY_REPEAT_MS : CLEAN_REPEAT_MS;
    // The gap doubles, so that clients do not bury a server that is slow to answer.
    const repeatGapMs = this.#repeatGapMs === null ? firstGapMs : Math.min(2 * this.#repeatGapMs, RELAXED_GAP_MS);
    this.#repeatGapMs = report.inputs.length > 0 ? repeatGapMs : null;
    [this.#reportedMs, this.#reportGapMs] = [nowMs, this.#repeatGapMs ?? REPORT_GAP_MS_MAX];
    return encodeReport(report);
  }

  /** @param {number} nowMs */
  pollPing(nowMs) {
    // A late pong would be taken for the one that says that the stream has drained.
    if (!this.remote || this.redirect || nowMs < this.#pingDueMs) return null;
    this.#pingDueMs = nowMs + PING_GAP_MS;
    return encodePing();
  }

  /**
   * @param {number} code
   * @param {string} reason
   */
  close(code, reason) {
    if (this.isClosed) return;
    this.isClosed = true;
    this.onClose(code, reason);
  }
}
