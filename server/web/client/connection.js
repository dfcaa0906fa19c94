// One connection, carrying a `Session`'s messages.

import { decodeMessage, decodeUpdate } from "./decode.js";
import { StigmaError, lost } from "./error.js";

/** @import { Carrier } from "./carrier.js" */
/** @import { Link } from "./link.js" */
/** @import { Session } from "./session.js" */

/** The wait for the first sight after the handshake. */
const JOIN_MS_MAX = 20_000;
/** A server speaks four times a second at the least, so by now the connection is as good as lost. */
const SILENCE_MS_MAX = 5000;
/** A stream fails before the browser says why the session closed. */
const REASON_WAIT_MS = 500;
const PUMP_GAP_MS_MAX = 50;

export class Connection {
  #session;
  #carrier;
  #link;
  #onNews;
  #hasFailed = false;
  #isWriting = false;
  /** What happens if the server says nothing more. */
  #deadline = { atMs: performance.now() + JOIN_MS_MAX, why: "the server gave no seat" };
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {Carrier} carrier One that has opened.
   * @param {Uint8Array} hello
   * @param {Session} session
   * @param {Link} link
   * @param {() => void} onNews Called whenever the session may have changed.
   */
  constructor(carrier, hello, session, link, onNews) {
    this.#session = session;
    this.#carrier = carrier;
    this.#link = link;
    this.#onNews = onNews;
    link.transport = carrier.transport;
    link.onClose = (code, reason) => {
      clearTimeout(this.#timer);
      carrier.close(code, reason);
    };
    carrier.closed.then((error) => this.#end(error));
    carrier
      .read(
        (bytes) => this.#take(false, (nowMs) => session.handleMessage(link, decodeMessage(bytes), nowMs)),
        (bytes) => this.#take(true, (nowMs) => session.handleUpdate(link, decodeUpdate(bytes), nowMs)),
      )
      .catch((error) => this.#fail(error));
    this.#write(hello).catch((error) => this.#fail(error));
    this.pump();
  }

  /** @param {StigmaError} error */
  #end(error) {
    this.#session.handleEnd(this.#link, error, performance.now());
    this.#onNews();
  }

  /** Sends whatever is due. Each arrival calls it too, because a hidden tab's timers hardly run. */
  pump() {
    const [session, link, nowMs] = [this.#session, this.#link, performance.now()];
    if (link.isClosed) return;
    if (nowMs >= this.#deadline.atMs) return this.#end(lost(this.#deadline.why));
    const report = session.pollReport(link, nowMs);
    if (report) this.#carrier.sendDatagram(report).catch((error) => this.#fail(error));
    const request = this.#isWriting ? null : session.pollRequest(link, nowMs);
    if (request) this.#write(request).catch((error) => this.#fail(error));
    const waitMs = link.reportDueMs - nowMs;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.pump(), waitMs > 0 ? Math.min(waitMs, PUMP_GAP_MS_MAX) : PUMP_GAP_MS_MAX);
  }

  /** @param {Uint8Array} message */
  async #write(message) {
    this.#isWriting = true;
    await this.#carrier.sendMessage(message);
    this.#isWriting = false;
    this.pump();
  }

  /**
   * @param {boolean} isUpdate
   * @param {(nowMs: number) => void} handle
   */
  #take(isUpdate, handle) {
    if (this.#link.isClosed) return;
    const [hadSight, nowMs] = [this.#link.firstSightMs !== null, performance.now()];
    handle(nowMs);
    // Only updates are a sign of life: pongs would hide a stopped universe, or a path that drops datagrams.
    if (!this.#hasFailed && (hadSight ? isUpdate : this.#link.firstSightMs !== null)) {
      this.#deadline = { atMs: nowMs + SILENCE_MS_MAX, why: "the server has gone silent" };
    }
    this.#onNews();
    this.pump();
  }

  /** @param {unknown} error */
  #fail(error) {
    if (error instanceof StigmaError) return this.#end(error);
    const why = error instanceof Error ? error.message : String(error);
    const atMs = Math.min(this.#deadline.atMs, performance.now() + REASON_WAIT_MS);
    [this.#hasFailed, this.#deadline] = [true, { atMs, why }];
  }
}
