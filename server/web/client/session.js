// One player's stay, over any number of connections. Nothing here does I/O or reads a clock.

import { Clock } from "./clock.js";
import { defer } from "./deferred.js";
import { Doubts } from "./doubts.js";
import { encodeAudit } from "./encode.js";
import { CloseCode, StigmaError, broken } from "./error.js";
import { Former } from "./former.js";
import { Smoother } from "./frame.js";
import { Inputs } from "./inputs.js";
import { EASY_GAP_MS, Link, RECEIPT_GAP_MS } from "./link.js";
import { Messages } from "./messages.js";
import { Notices } from "./notices.js";
import { forecast } from "./predict.js";
import { Replica } from "./replica.js";
import { HOPS_MAX, Route } from "./route.js";

/** @import { ServerMessage, Sight, Update } from "./decode.js" */
/** @import { Deferred } from "./deferred.js" */
/** @import { Address } from "./discovery.js" */
/** @import { Input } from "./encode.js" */
/** @import { Frame } from "./frame.js" */
/** @import { Stepper } from "./predict.js" */
/** @import { Agreement } from "./replica.js" */
/** @import { Schema } from "./schema.js" */

/** How long a new connection may lack the ship that the old one shows. It may have been destroyed. */
const SHIP_WAIT_MS_MAX = 500;
/** If the old connection ends first, the new one has this long before the player is told of a loss. */
const GRACE_MS = 2000;
/** Twice as long as a node keeps a player who has gone. If it still plays by then, they have come back. */
const FOLLOW_MS_MAX = 10_000;
const FORMERS_MAX = 3;
const MOVED_REASON = "the player is on another node";
const NO_INPUTS = new Inputs();

/** Each connection is first the next, then the present one, and after a handoff one of the formers. */
export class Session {
  /** @type {Link | null} The connection that plays, or that last did. */
  present = null;
  isPlaying = false;
  /** @type {StigmaError | null} Why the stay ended, once it has. */
  error = null;
  /** @type {Stepper | null} */
  stepper = null;
  /** @type {Uint8Array | null} Every connection is sent the newest of this and the next two. */
  views = null;
  /** @type {Uint8Array | null} */
  viewBodies = null;
  /** @type {Uint8Array | null} */
  operator = null;
  handoffs = 0;
  /** @type {Link | null} */
  #next = null;
  /** @type {Former[]} Oldest first. */
  #formers = [];
  #route;
  /** When the player is to be told of a loss, if the next connection has not made up for it by then. */
  #graceEndsMs = Infinity;
  #inputs = new Inputs();
  #smoother = new Smoother();
  #linksMade = 0;
  doubts = new Doubts();
  messages;
  notices;
  /** @type {Deferred<Agreement> | null} */
  #audit = null;

  /**
   * @param {Schema} schema
   * @param {number} resumeForMs
   */
  constructor(schema, resumeForMs) {
    this.schema = schema;
    this.#route = new Route(resumeForMs);
    this.messages = new Messages(schema, this.doubts);
    this.notices = new Notices(schema, this.doubts);
  }

  /** When `pollDial` is next to be called, if nothing happens before. */
  get dialDueMs() {
    return this.error ? Infinity : Math.min(this.#route.due?.atMs ?? Infinity, this.#graceEndsMs);
  }

  /**
   * A connection that is to be made now.
   *
   * @param {number} nowMs
   */
  pollDial(nowMs) {
    if (nowMs >= this.#graceEndsMs) this.#showLoss(new StigmaError("lost", "the player's new node has not answered"));
    const { due } = this.#route;
    if (this.error || !due || nowMs < due.atMs) return null;
    this.#route.due = null;
    return (this.#next = new Link(++this.#linksMade, due.address, this.present?.roundTripMs ?? 0));
  }

  /**
   * Takes the end of a connection, or the failure to make it.
   *
   * @param {Link} link
   * @param {StigmaError} error
   * @param {number} nowMs
   */
  handleEnd(link, error, nowMs) {
    if (link.isClosed) return;
    link.close(error.kind === "protocol" ? CloseCode.BAD_MESSAGE : this.#partingCode, error.message);
    if (link === this.#next) {
      this.#next = null;
      this.#fail(error, nowMs);
    } else if (link === this.present) {
      this.#route.lose(nowMs);
      if (!link.elsewhere || error.kind === "protocol") return this.#fail(error, nowMs);
      // However a node parts with a player that it no longer has, that does not end their stay.
      this.#graceEndsMs = nowMs + GRACE_MS;
      this.#takeUpNext(nowMs);
    }
  }

  /** `STALLED` keeps the player's seat. */
  get #partingCode() {
    return this.present ? CloseCode.STALLED : CloseCode.LEFT;
  }

  /**
   * Tries again after `error`, or ends the stay.
   *
   * @param {StigmaError} error
   * @param {number} nowMs
   */
  #fail(error, nowMs) {
    const { present } = this;
    // A first try is repeated once, since the certificate may have been renewed just after its hash was given.
    const mayPass = present ? error.mayPass : error.kind === "unreachable" && this.#route.failures === 0;
    if (!mayPass || !this.#route.retry(error.kind === "closed", nowMs)) {
      this.end(error, this.#partingCode);
    } else if (present?.isClosed) {
      this.#showLoss(error);
    } else if (present?.elsewhere && nowMs >= present.elsewhere.heardMs + FOLLOW_MS_MAX) {
      present.elsewhere = null;
      this.#route.settle(present.address);
    }
  }

  /** @param {StigmaError} error */
  #showLoss(error) {
    this.#audit?.reject(error);
    [this.isPlaying, this.#graceEndsMs, this.#audit] = [false, Infinity, null];
  }

  /**
   * @param {StigmaError} error
   * @param {number} code What to tell the servers.
   */
  end(error, code) {
    this.#showLoss((this.error ??= error));
    this.messages.giveUp();
    for (const link of [this.present, this.#next, ...this.#formers.map((it) => it.link)]) {
      link?.close(code, error.message);
    }
  }

  /**
   * @param {Link} link
   * @param {ServerMessage} message
   * @param {number} nowMs
   */
  handleMessage(link, message, nowMs) {
    if (link.isClosed) return;
    if (message.type === "elsewhere") return this.#handleElsewhere(link, message.address, nowMs);
    if (message.type === "others") {
      this.#route.others = message.addresses;
      return;
    }
    const { told } = link;
    if (!told && message.type === "welcome") {
      const clock = new Clock(message.tickRate, message.tick, link.roundTripMs, nowMs);
      link.told = { welcome: message, replica: new Replica(message, this.schema), clock };
    } else if (!told || message.type === "welcome") {
      broken("a message is out of place");
    } else if (message.type === "sight") {
      told.replica.handleSight(message);
      this.#handleSight(link, told.welcome.progress.stay, message, nowMs);
    } else if (message.type === "pong") {
      link.roundTripMs = message.roundTripMs;
    } else if (link === this.present) {
      this.#audit?.resolve(told.replica.check(message));
      [this.#audit, link.owesAudit] = [null, false];
    }
  }

  /**
   * @param {Link} link
   * @param {Address} address
   * @param {number} nowMs
   */
  #handleElsewhere(link, address, nowMs) {
    const next = this.#next;
    if (link !== this.present && link !== next) return;
    link.elsewhere = { address, heardMs: nowMs };
    // A node that has welcomed the player has longer to live than the present one. It is taken up first, and will
    // say for itself where they have gone.
    if (next?.told || (link !== next && next?.address?.url === address.url)) return;
    next?.close(CloseCode.STALLED, MOVED_REASON);
    this.#next = null;
    if (link !== next) {
      this.#route.follow(address, nowMs);
    } else if (!this.#route.hop(address, nowMs)) {
      const reason = `${HOPS_MAX} redirects in a row have not led to the player`;
      this.#fail(new StigmaError("closed", reason, CloseCode.UNAVAILABLE), nowMs);
    }
  }

  /**
   * @param {Link} link
   * @param {number} stay
   * @param {Sight} sight
   * @param {number} nowMs
   */
  #handleSight(link, stay, sight, nowMs) {
    link.sightedMs ??= nowMs;
    // New bodies get no corrections until the server hears that they have arrived.
    link.hurry(sight.ship !== undefined ? 0 : sight.entered.length > 0 ? RECEIPT_GAP_MS : EASY_GAP_MS);
    if (link !== this.#next) {
      const ids = link === this.present ? sight.entered.map(({ id }) => id) : [];
      Former.giveUp(this.#formers, ids, nowMs);
      this.#smoother.isStale = true;
    } else if (!this.present || this.present.isClosed) {
      this.#takeUpNext(nowMs);
    }
    const start = sight.numbering ?? link.numbering;
    if (start) {
      link.numbering = { ...start, next: start.next + sight.notices.length };
      this.notices.handle(link.number, sight.tick, start, sight.notices);
    } else if (sight.notices.length > 0) {
      broken("notices have come with no numbering");
    }
    if (sight.messagesConfirmed !== null) this.messages.handleConfirmation(stay, sight.messagesConfirmed);
  }

  /**
   * @param {Link} link
   * @param {Update} update
   * @param {number} nowMs
   */
  handleUpdate(link, update, nowMs) {
    const { told } = link;
    // A datagram can overtake the welcome.
    if (link.isClosed || !told?.replica.handleUpdate(update)) return;
    told.clock.hear(update.tick, update.slowdownPercent, link.roundTripMs, nowMs);
    if (link === this.#next && link.sightedMs !== null) {
      const waitedMs = nowMs - link.sightedMs;
      // A server corrects nothing until it has heard that its sight has arrived.
      const isCorrected = update.corrections.length > 0 || waitedMs > link.roundTripMs;
      const lacksShip = !told.replica.hasShip && this.present?.told?.replica.hasShip && waitedMs < SHIP_WAIT_MS_MAX;
      if (isCorrected && !lacksShip) this.#takeUpNext(nowMs);
    }
    if (link === this.present) {
      this.#inputs.confirm(update.inputNumber);
      if (this.#inputs.unconfirmed.length === 0) link.handleAllConfirmed();
      this.#keepFormers(this.#formers.filter((former) => former.lasts(nowMs)).slice(-FORMERS_MAX));
    }
    link.hurry(told.replica.receipt.missed & 0xff ? RECEIPT_GAP_MS : EASY_GAP_MS);
  }

  /**
   * Plays on the next connection from now on, if it has had a sight.
   *
   * @param {number} nowMs
   */
  #takeUpNext(nowMs) {
    const [old, next] = [this.present, this.#next];
    if (!next?.told || next.sightedMs === null) return;
    const { told } = next;
    const { tickRate, progress } = told.welcome;
    this.messages.takeUp(progress, this.isPlaying);
    if (told.welcome.isResumed && !old) this.doubts.push({ kind: "seatTakenOver" });
    const isSameStay = old?.told?.welcome.progress.stay === progress.stay;
    if (this.isPlaying && isSameStay && old?.told?.welcome.tickRate === tickRate) {
      // Nodes count the same ticks, and the clock takes out what little they differ by.
      [told.clock, old.told.clock] = [old.told.clock, told.clock];
      this.#inputs.carryOver(progress.inputNumber, Math.ceil(told.clock.ahead(nowMs)));
      this.#formers.push(new Former(old, nowMs));
      Former.giveUp(this.#formers, [...told.replica.bodies.keys()], nowMs);
      this.#smoother.isStale = true;
    } else {
      this.#inputs.startAgain(progress.inputNumber, isSameStay, Math.ceil(told.clock.ahead(nowMs)));
      this.#smoother = new Smoother();
      old?.close(CloseCode.STALLED, MOVED_REASON);
      this.#keepFormers([]);
    }
    this.handoffs += Number(this.isPlaying);
    [this.present, this.#next, this.isPlaying, this.#graceEndsMs] = [next, null, true, Infinity];
    next.handleNewInput();
    this.#route.settle(next.address);
    if (next.elsewhere) this.#handleElsewhere(next, next.elsewhere.address, nowMs);
  }

  /** @param {Former[]} kept */
  #keepFormers(kept) {
    for (const former of this.#formers.filter((former) => !kept.includes(former))) {
      // `LEFT` would take the player out of the game.
      former.link.close(CloseCode.STALLED, MOVED_REASON);
      this.#smoother.isStale = true;
    }
    this.#formers = kept;
  }

  /**
   * Moves the controls, from the tick at which the server can have heard of it.
   *
   * @param {Partial<Pick<Input, "helm" | "own">>} change
   * @param {number} nowMs
   */
  moveControls(change, nowMs) {
    const told = this.present?.told;
    const tick = Math.ceil(told?.clock.ahead(nowMs) ?? 0);
    const lagTicks = Math.min(Math.max(tick - (told?.replica.tick ?? 0), 0), 0xffff);
    if (this.#inputs.push({ ...this.#inputs.latest, ...change, tick, lagTicks })) this.present?.handleNewInput();
  }

  /**
   * The next datagram, if it is due. Only the connection that plays carries inputs.
   *
   * @param {Link} link
   * @param {number} nowMs
   */
  pollReport(link, nowMs) {
    return link.pollReport(link === this.present ? this.#inputs : NO_INPUTS, nowMs);
  }

  audit() {
    return (this.#audit ??= defer()).promise;
  }

  /**
   * What is next for a stream.
   *
   * @param {Link} link
   * @param {number} nowMs
   */
  pollRequest(link, nowMs) {
    if (link.isClosed || this.#formers.some((former) => former.link === link)) return null;
    const routine =
      link.operator.poll(this.operator, nowMs) ??
      link.views.poll(this.views, nowMs) ??
      link.viewBodies.poll(this.viewBodies, nowMs) ??
      link.pollPing(nowMs);
    if (routine || link !== this.present) return routine;
    if (this.#audit && !link.owesAudit) {
      link.owesAudit = true;
      return encodeAudit();
    }
    return this.messages.poll();
  }

  /** @param {bigint} id */
  body(id) {
    return this.present?.told?.replica.bodies.get(id) ?? this.#formers.find((former) => former.body(id))?.body(id);
  }

  *#bodies() {
    yield* this.present?.told?.replica.bodies.values() ?? [];
    for (const former of this.#formers) yield* former.bodies();
  }

  /**
   * @param {number} nowMs
   * @returns {Frame}
   */
  frame(nowMs) {
    if (!this.present?.told) return { timeTicks: 0, bodies: new Map(), ship: null, handling: null, swarms: [] };
    const { replica, clock } = this.present.told;
    const timeTicks = clock.ahead(nowMs);
    const shipPath = forecast(replica, this.#inputs, this.schema, this.stepper, Math.floor(timeTicks) + 1);
    return this.#smoother.frame(replica, this.#bodies(), shipPath, timeTicks);
  }
}
