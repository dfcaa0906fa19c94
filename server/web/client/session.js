// One player's stay, over any number of connections. Nothing here does I/O or reads a clock.

import { ServerClock } from "./clock.js";
import { defer } from "./deferred.js";
import { DoubtQueue } from "./doubts.js";
import { encodeAudit } from "./encode.js";
import { CloseCode, StigmaError, broken } from "./error.js";
import { DrainingLink } from "./draining.js";
import { Smoother, emptyFrame } from "./frame.js";
import { InputBuffer } from "./inputs.js";
import { RELAXED_GAP_MS, Link, RECEIPT_GAP_MS } from "./link.js";
import { MessageOutbox } from "./messages.js";
import { NoticeInbox } from "./notices.js";
import { predict } from "./predict.js";
import { Replica } from "./replica.js";
import { HOPS_MAX, DialPlanner } from "./planner.js";

/** @import { Transport } from "./carrier.js" */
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
/**
 * When a redirect that cannot be followed is dropped. A node serves a player who has gone for half as long, so if it
 * still does by then, they have come back to it.
 */
const FOLLOW_MS_MAX = 10_000;
const DRAINING_MAX = 3;
const MOVED_REASON = "the player is on another node";
const NO_INPUTS = new InputBuffer();

/**
 * Connections are switched make-before-break. Each is first pending, then active, and after a handoff draining. Only
 * the active one carries inputs and messages.
 */
export class Session {
  /** @type {Link | null} The connection that plays, or that last did. */
  active = null;
  isPlaying = false;
  /** @type {StigmaError | null} Why the stay ended, once it has. */
  error = null;
  /** @type {Stepper | null} */
  stepper = null;
  /** @type {Uint8Array | null} Every connection is sent the newest `views`, `viewBodies` and `operator`. */
  views = null;
  /** @type {Uint8Array | null} */
  viewBodies = null;
  /** @type {Uint8Array | null} */
  operator = null;
  handoffs = 0;
  /** @type {Transport | null} The transport that gets a head start when the next connection is made. */
  preferred = null;
  /** @type {StigmaError | null} The server's word that it is stopping. If it stays away, this is why the stay ends. */
  #stop = null;
  /** @type {Link | null} */
  #pending = null;
  /** @type {DrainingLink[]} Oldest first. */
  #draining = [];
  #planner;
  /** When the player is to be told of a loss, if the pending connection has not made up for it by then. */
  #graceEndsMs = Infinity;
  #inputs = new InputBuffer();
  #smoother = new Smoother();
  #linksMade = 0;
  doubts = new DoubtQueue();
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
    this.#planner = new DialPlanner(resumeForMs);
    this.messages = new MessageOutbox(schema, this.doubts);
    this.notices = new NoticeInbox(schema, this.doubts);
  }

  /** When `pollDial` is next to be called, if nothing happens before. */
  get dialDueMs() {
    return this.error ? Infinity : Math.min(this.#planner.due?.atMs ?? Infinity, this.#graceEndsMs);
  }

  /**
   * A connection that is to be made now.
   *
   * @param {number} nowMs
   */
  pollDial(nowMs) {
    if (nowMs >= this.#graceEndsMs) this.#showLoss(new StigmaError("lost", "the player's new node has not answered"));
    const { due } = this.#planner;
    if (this.error || !due || nowMs < due.atMs) return null;
    this.#planner.due = null;
    return (this.#pending = new Link(++this.#linksMade, due.address, this.active?.roundTripMs ?? 0));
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
    // Some networks pass a handshake and a stream, and drop datagrams.
    if (error.kind === "lost" && link.remote?.replica.receipt.update === 0) this.preferred = "websocket";
    if (error.kind === "closed" && error.code === CloseCode.STOPPING) this.#stop = error;
    if (link === this.#pending) {
      this.#pending = null;
      this.#fail(error, nowMs);
    } else if (link === this.active) {
      this.#planner.lose(nowMs);
      if (!link.redirect || error.kind === "protocol") return this.#fail(error, nowMs);
      // A node that has redirected the player may close with any code, and the stay goes on.
      this.#graceEndsMs = nowMs + GRACE_MS;
      this.#promotePending(nowMs);
    }
  }

  /** `STALLED` keeps the player's seat. */
  get #partingCode() {
    return this.active ? CloseCode.STALLED : CloseCode.LEFT;
  }

  /**
   * Tries again after `error`, or ends the stay.
   *
   * @param {StigmaError} error
   * @param {number} nowMs
   */
  #fail(error, nowMs) {
    const { active } = this;
    // A first try is repeated once, since the certificate may have been renewed just after its hash was given.
    const mayPass = active ? error.mayPass : error.kind === "unreachable" && this.#planner.failures === 0;
    if (!mayPass || !this.#planner.retry(error.kind === "closed", nowMs)) {
      this.end((mayPass && this.#stop) || error, this.#partingCode);
    } else if (active?.isClosed) {
      this.#showLoss(error);
    } else if (active?.redirect && nowMs >= active.redirect.heardMs + FOLLOW_MS_MAX) {
      active.redirect = null;
      this.#planner.settle(active.address);
    }
  }

  /** @param {StigmaError} error */
  #showLoss(error) {
    this.#audit?.reject(error);
    this.isPlaying = false;
    this.#graceEndsMs = Infinity;
    this.#audit = null;
  }

  /**
   * @param {StigmaError} error
   * @param {number} code What to tell the servers.
   */
  end(error, code) {
    this.#showLoss((this.error ??= error));
    this.messages.giveUp();
    for (const link of [this.active, this.#pending, ...this.#draining.map((it) => it.link)]) {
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
      this.#planner.fallbacks = message.addresses;
      return;
    }
    const { remote } = link;
    if (!remote && message.type === "welcome") {
      const clock = new ServerClock(message.tickRate, message.tick, link.roundTripMs, nowMs);
      link.remote = { welcome: message, replica: new Replica(message, this.schema), clock };
    } else if (!remote || message.type === "welcome") {
      broken("a message is out of place");
    } else if (message.type === "sight") {
      remote.replica.handleSight(message);
      this.#handleSight(link, remote.welcome.progress.stay, message, nowMs);
    } else if (message.type === "pong") {
      link.roundTripMs = message.roundTripMs;
    } else if (link === this.active) {
      this.#audit?.resolve(remote.replica.check(message));
      [this.#audit, link.awaitsAudit] = [null, false];
    }
  }

  /**
   * @param {Link} link
   * @param {Address} address
   * @param {number} nowMs
   */
  #handleElsewhere(link, address, nowMs) {
    const pending = this.#pending;
    if (link !== this.active && link !== pending) return;
    link.redirect = { address, heardMs: nowMs };
    // A pending connection that has had its welcome will outlast the active one. It is promoted first, and will say
    // for itself where the player has gone.
    if (pending?.remote || (link !== pending && pending?.address?.url === address.url)) return;
    pending?.close(CloseCode.STALLED, MOVED_REASON);
    this.#pending = null;
    if (link !== pending) {
      this.#planner.follow(address, nowMs);
    } else if (!this.#planner.hop(address, nowMs)) {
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
    link.firstSightMs ??= nowMs;
    // New bodies get no corrections until the server hears that they have arrived.
    link.expediteReport(sight.ship !== undefined ? 0 : sight.entered.length > 0 ? RECEIPT_GAP_MS : RELAXED_GAP_MS);
    if (link !== this.#pending) {
      const ids = link === this.active ? sight.entered.map(({ id }) => id) : [];
      DrainingLink.handleArrivals(this.#draining, ids, nowMs);
      this.#smoother.isStale = true;
    } else if (!this.active || this.active.isClosed) {
      this.#promotePending(nowMs);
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
    const { remote } = link;
    // A datagram can overtake the welcome.
    if (link.isClosed || !remote?.replica.handleUpdate(update)) return;
    remote.clock.handleUpdate(update.tick, update.slowdownPercent, link.roundTripMs, nowMs);
    if (link === this.#pending && link.firstSightMs !== null) {
      const waitedMs = nowMs - link.firstSightMs;
      // A server corrects nothing until it has heard that its sight has arrived.
      const isCorrected = update.corrections.length + update.falls.length > 0 || waitedMs > link.roundTripMs;
      const lacksShip = !remote.replica.hasShip && this.active?.remote?.replica.hasShip && waitedMs < SHIP_WAIT_MS_MAX;
      if (isCorrected && !lacksShip) this.#promotePending(nowMs);
    }
    if (link === this.active) {
      this.#inputs.confirm(update.inputNumber);
      if (this.#inputs.unconfirmed.length === 0) link.handleAllConfirmed();
      this.#keepDraining(this.#draining.filter((old) => old.keepShowing(nowMs)).slice(-DRAINING_MAX));
    }
    link.expediteReport(remote.replica.receipt.missed & 0xff ? RECEIPT_GAP_MS : RELAXED_GAP_MS);
  }

  /**
   * Makes the pending connection the active one, if it has had a sight.
   *
   * @param {number} nowMs
   */
  #promotePending(nowMs) {
    const [old, pending] = [this.active, this.#pending];
    if (!pending?.remote || pending.firstSightMs === null) return;
    const { remote } = pending;
    const { tickRate, progress } = remote.welcome;
    this.messages.handleSwitch(progress, this.isPlaying);
    if (remote.welcome.isResumed && !old) this.doubts.push({ kind: "seatTakenOver" });
    const isSameStay = old?.remote?.welcome.progress.stay === progress.stay;
    if (this.isPlaying && isSameStay && old?.remote?.welcome.tickRate === tickRate) {
      // Nodes count the same ticks, and the clock takes out what little they differ by.
      [remote.clock, old.remote.clock] = [old.remote.clock, remote.clock];
      this.#inputs.handOver(progress.inputNumber, Math.ceil(remote.clock.ahead(nowMs)));
      this.#draining.push(new DrainingLink(old, nowMs));
      DrainingLink.handleArrivals(this.#draining, [...remote.replica.bodies.keys()], nowMs);
      this.#smoother.isStale = true;
    } else {
      this.#inputs.restart(progress.inputNumber, isSameStay, Math.ceil(remote.clock.ahead(nowMs)));
      this.#smoother = new Smoother();
      old?.close(CloseCode.STALLED, MOVED_REASON);
      this.#keepDraining([]);
    }
    this.handoffs += Number(this.isPlaying);
    this.active = pending;
    this.#pending = null;
    this.isPlaying = true;
    [this.preferred, this.#stop] = [pending.transport, null];
    this.#graceEndsMs = Infinity;
    pending.handleNewInput();
    this.#planner.settle(pending.address);
    if (pending.redirect) this.#handleElsewhere(pending, pending.redirect.address, nowMs);
  }

  /** @param {DrainingLink[]} kept */
  #keepDraining(kept) {
    for (const old of this.#draining.filter((old) => !kept.includes(old))) {
      // `LEFT` would take the player out of the game.
      old.link.close(CloseCode.STALLED, MOVED_REASON);
      this.#smoother.isStale = true;
    }
    this.#draining = kept;
  }

  /**
   * Moves the controls, from the tick at which the server can have heard of it.
   *
   * @param {Partial<Pick<Input, "helm" | "own">>} change
   * @param {number} nowMs
   */
  moveControls(change, nowMs) {
    const remote = this.active?.remote;
    const tick = Math.ceil(remote?.clock.ahead(nowMs) ?? 0);
    const lagTicks = Math.min(Math.max(tick - (remote?.replica.tick ?? 0), 0), 0xffff);
    if (this.#inputs.push({ ...this.#inputs.latest, ...change, tick, lagTicks })) this.active?.handleNewInput();
  }

  /**
   * The next datagram, if it is due. Only the connection that plays carries inputs.
   *
   * @param {Link} link
   * @param {number} nowMs
   */
  pollReport(link, nowMs) {
    return link.pollReport(link === this.active ? this.#inputs : NO_INPUTS, nowMs);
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
    if (link.isClosed || this.#draining.some((old) => old.link === link)) return null;
    const routine =
      link.operator.poll(this.operator, nowMs) ??
      link.views.poll(this.views, nowMs) ??
      link.viewBodies.poll(this.viewBodies, nowMs) ??
      link.pollPing(nowMs);
    if (routine || link !== this.active) return routine;
    if (this.#audit && !link.awaitsAudit) {
      link.awaitsAudit = true;
      return encodeAudit();
    }
    return this.messages.poll();
  }

  /** @param {bigint} id */
  body(id) {
    return this.active?.remote?.replica.bodies.get(id) ?? this.#draining.find((old) => old.body(id))?.body(id);
  }

  *#bodies() {
    yield* this.active?.remote?.replica.bodies.values() ?? [];
    for (const old of this.#draining) yield* old.bodies();
  }

  /**
   * @param {number} nowMs
   * @returns {Frame}
   */
  frame(nowMs) {
    if (!this.active?.remote) return emptyFrame();
    const { replica, clock } = this.active.remote;
    const timeTicks = clock.ahead(nowMs);
    const untilTick = Math.floor(timeTicks) + 1;
    this.#smoother.isPaused = clock.speed === 0;
    return this.#smoother.frame(
      replica,
      this.#bodies(),
      (candidates) => predict(replica, this.#inputs, this.schema, this.stepper, untilTick, candidates),
      timeTicks,
    );
  }
}
