// One player's stay, over any number of connections. Nothing here does I/O or reads a clock.

import { areEqual } from "./bytes.js";
import { Clock } from "./clock.js";
import { defer } from "./deferred.js";
import { encodeAudit, encodePing, encodeReport } from "./encode.js";
import { StigmaError, broken } from "./error.js";
import { Smoother } from "./frame.js";
import { Inputs } from "./inputs.js";
import { forecast } from "./predict.js";
import { Replica } from "./replica.js";

/** @import { ServerMessage, Sight, Update, Welcome } from "./decode.js" */
/** @import { Deferred } from "./deferred.js" */
/** @import { Input } from "./encode.js" */
/** @import { Frame } from "./frame.js" */
/** @import { Stepper } from "./predict.js" */
/** @import { Agreement } from "./replica.js" */
/** @import { Schema } from "./schema.js" */

/** @typedef {{ welcome: Welcome, replica: Replica, clock: Clock, smoother: Smoother }} Link */

/** Keeps a game that steers on every frame well under the server's limit. */
const REPORT_GAP_MS_MIN = 8;
/** How long a receipt may wait for company while the server is waiting for it, and while it is not. */
const RECEIPT_GAP_MS = 80;
const EASY_GAP_MS = 300;
/** The gap when there is nothing to say. These reports also keep the connection alive. */
const REPORT_GAP_MS_MAX = 500;
/** How soon an unconfirmed input is first repeated, on a link that loses packets and on one that does not. */
const LOSSY_REPEAT_MS = 30;
const CLEAN_REPEAT_MS = 120;
const VIEWS_GAP_MS = 100;
const PING_GAP_MS = 1000;
const MESSAGES_WAITING_MAX = 256;
const NOTICES_BYTES_MAX = 4 << 20;
const NOTICE_OVERHEAD_BYTES = 32;

/** Something that the server must know the newest of, on every connection. */
class Standing {
  /** @type {Uint8Array | null} */
  #message = null;
  #isSent = true;

  /** @param {Uint8Array} message */
  set(message) {
    if (!areEqual(message, this.#message ?? undefined)) [this.#message, this.#isSent] = [message, false];
  }

  resend() {
    this.#isSent = false;
  }

  poll() {
    const message = this.#isSent ? null : this.#message;
    this.#isSent = true;
    return message;
  }
}

export class Session {
  /** @type {Link | null} What the last connection was told. It stays until the next has its first sight. */
  link = null;
  /** @type {Stepper | null} */
  stepper = null;
  views = new Standing();
  viewBodies = new Standing();
  roundTripMs = 0;
  noticesDropped = 0;
  /** @type {Link | null} That of the present connection. */
  #live = null;
  #inputs = new Inputs();
  #reportedMs = -Infinity;
  #reportGapMs = 0;
  /** @type {number | null} The gap that an unconfirmed input last asked for. */
  #repeatGapMs = null;
  #viewsDueMs = 0;
  #pingDueMs = 0;
  /** @type {Uint8Array[]} */
  #messages = [];
  /** @type {{ value: unknown, bytes: number }[]} */
  #notices = [];
  #noticesBytes = 0;
  /** @type {Deferred<Agreement> | null} */
  #audit = null;
  #isAuditSent = false;

  /** @param {Schema} schema */
  constructor(schema) {
    this.schema = schema;
  }

  /** Whether the present connection has had its first sight. */
  get isPlaying() {
    return this.#live !== null && this.#live === this.link;
  }

  /** When `pollReport` next gives one, if nothing happens before. */
  get reportDueMs() {
    return this.#reportedMs + Math.max(this.#reportGapMs, REPORT_GAP_MS_MIN);
  }

  /** @param {StigmaError} error Why the connection ended. */
  handleEnd(error) {
    this.#audit?.reject(error);
    [this.#live, this.#audit] = [null, null];
  }

  /**
   * @param {ServerMessage} message
   * @param {number} nowMs
   */
  handleMessage(message, nowMs) {
    const live = this.#live;
    if ((message.type === "welcome") === (live !== null)) broken("a message is out of place");
    if (message.type === "welcome") this.#handleWelcome(message, nowMs);
    else if (message.type === "pong") this.roundTripMs = message.roundTripMs;
    else if (live && message.type === "sight") this.#handleSight(live, message);
    else if (live && message.type === "audit") {
      this.#audit?.resolve(live.replica.check(message));
      this.#audit = null;
    }
  }

  /**
   * @param {Welcome} welcome
   * @param {number} nowMs
   */
  #handleWelcome(welcome, nowMs) {
    const clock = new Clock(welcome.tickRate, welcome.tick, this.roundTripMs, nowMs);
    this.#live = { welcome, replica: new Replica(welcome, this.schema), clock, smoother: new Smoother() };
    this.#inputs.startAgain(Math.ceil(clock.ahead(nowMs)));
    this.views.resend();
    this.viewBodies.resend();
    this.#pingDueMs = nowMs;
  }

  /**
   * @param {Link} live
   * @param {Sight} sight
   */
  #handleSight(live, sight) {
    live.replica.handleSight(sight);
    this.link = live;
    // New bodies get no corrections until the server hears that they have arrived.
    this.#hurry(sight.ship !== undefined ? 0 : sight.entered.length > 0 ? RECEIPT_GAP_MS : EASY_GAP_MS);
    for (const notice of sight.notices) {
      const bytes = notice.length + NOTICE_OVERHEAD_BYTES;
      this.#notices.push({ value: this.schema.decode(this.schema.description.notice, notice), bytes });
      this.#noticesBytes += bytes;
    }
    for (; this.#noticesBytes > NOTICES_BYTES_MAX; this.noticesDropped++) {
      this.#noticesBytes -= this.#notices.shift()?.bytes ?? 0;
    }
  }

  /**
   * @param {Update} update
   * @param {number} nowMs
   */
  handleUpdate(update, nowMs) {
    // A datagram can overtake the welcome.
    if (!this.#live?.replica.handleUpdate(update)) return;
    this.#live.clock.hear(update.tick, update.slowdownPercent, this.roundTripMs, nowMs);
    this.#inputs.confirm(update.input);
    if (this.#inputs.unconfirmed.length === 0) {
      if (this.#repeatGapMs === this.#reportGapMs) this.#reportGapMs = EASY_GAP_MS;
      this.#repeatGapMs = null;
    }
    this.#hurry(this.#live.replica.receipt.missed & 0xff ? RECEIPT_GAP_MS : EASY_GAP_MS);
  }

  /** @param {number} gapMs */
  #hurry(gapMs) {
    this.#reportGapMs = Math.min(this.#reportGapMs, gapMs);
  }

  /**
   * Moves the controls, from the tick at which the server can have heard of it.
   *
   * @param {Partial<Pick<Input, "helm" | "own">>} change
   * @param {number} nowMs
   */
  moveControls(change, nowMs) {
    const link = this.#live ?? this.link;
    const tick = Math.ceil(link?.clock.ahead(nowMs) ?? 0);
    const lagTicks = Math.min(Math.max(tick - (link?.replica.tick ?? 0), 0), 0xffff);
    if (this.#inputs.push({ ...this.#inputs.latest, ...change, tick, lagTicks })) {
      [this.#reportGapMs, this.#repeatGapMs] = [0, null];
    }
  }

  /**
   * The next datagram, if it is due.
   *
   * @param {number} nowMs
   */
  pollReport(nowMs) {
    if (!this.#live || nowMs < this.reportDueMs) return null;
    const report = this.#inputs.report(this.#live.replica.receipt);
    const firstGapMs = report.receipt.missed ? LOSSY_REPEAT_MS : CLEAN_REPEAT_MS;
    // The gap doubles, so that clients do not bury a server that is slow to answer.
    const repeatGapMs = this.#repeatGapMs === null ? firstGapMs : Math.min(2 * this.#repeatGapMs, EASY_GAP_MS);
    this.#repeatGapMs = report.inputs.length > 0 ? repeatGapMs : null;
    [this.#reportedMs, this.#reportGapMs] = [nowMs, this.#repeatGapMs ?? REPORT_GAP_MS_MAX];
    return encodeReport(report);
  }

  /** @param {Uint8Array} message */
  queueMessage(message) {
    if (this.#messages.length === MESSAGES_WAITING_MAX) {
      throw new StigmaError("busy", `${MESSAGES_WAITING_MAX} messages are waiting to be sent already`);
    }
    this.#messages.push(message);
  }

  audit() {
    if (!this.#audit) [this.#audit, this.#isAuditSent] = [defer(), false];
    return this.#audit.promise;
  }

  /**
   * What is next for the stream. Views change on every frame of a pan, so they wait, and only the newest go.
   *
   * @param {number} nowMs
   */
  pollRequest(nowMs) {
    if (!this.#live) return null;
    const standing = nowMs >= this.#viewsDueMs ? (this.views.poll() ?? this.viewBodies.poll()) : null;
    if (standing) {
      this.#viewsDueMs = nowMs + VIEWS_GAP_MS;
      return standing;
    }
    if (nowMs >= this.#pingDueMs) {
      this.#pingDueMs = nowMs + PING_GAP_MS;
      return encodePing();
    }
    if (this.#audit && !this.#isAuditSent) {
      this.#isAuditSent = true;
      return encodeAudit();
    }
    return this.#messages.shift() ?? null;
  }

  takeNotices() {
    this.#noticesBytes = 0;
    return this.#notices.splice(0).map((notice) => notice.value);
  }

  /**
   * @param {number} nowMs
   * @returns {Frame}
   */
  frame(nowMs) {
    if (!this.link) return { timeTicks: 0, bodies: new Map(), ship: null, handling: null, clusters: [] };
    const { replica, clock, smoother } = this.link;
    const timeTicks = clock.ahead(nowMs);
    const shipPath = forecast(replica, this.#inputs, this.schema, this.stepper, Math.floor(timeTicks) + 1);
    return smoother.frame(replica, shipPath, timeTicks);
  }
}
