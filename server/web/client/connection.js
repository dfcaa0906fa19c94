// One WebTransport session, carrying a `Session`'s messages.

import { Deframer, decodeMessage, decodeUpdate } from "./decode.js";
import { framed } from "./encode.js";
import { StigmaError } from "./error.js";

/** @import { Address } from "./discovery.js" */
/** @import { Link } from "./link.js" */
/** @import { Session } from "./session.js" */

const HANDSHAKE_MS_MAX = 5000;
/** The wait for the first sight after the handshake. */
const JOIN_MS_MAX = 20_000;
/** A server speaks four times a second at the least, so by now the connection is as good as lost. */
const SILENCE_MS_MAX = 5000;
/** A stream fails before the browser says why the session closed. */
const REASON_WAIT_MS = 500;
const PUMP_GAP_MS_MAX = 50;
/** Chromium would queue one, and lose the rest while a frame is drawn. */
const DATAGRAMS_WAITING_MAX = 64;

export class Connection {
  #session;
  #transport;
  #link;
  #onNews;
  #hasFailed = false;
  #isWriting = false;
  /** @type {{ stream: WritableStreamDefaultWriter, datagrams: WritableStreamDefaultWriter } | null} */
  #writers = null;
  /** @type {{ atMs: number, error: () => StigmaError }} What happens if the server says nothing more. */
  #deadline;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {Address} address
   * @param {Uint8Array} hello
   * @param {Session} session
   * @param {Link} link
   * @param {() => void} onNews Called whenever the session may have changed.
   */
  constructor({ url, certificateSha256 }, hello, session, link, onNews) {
    this.#session = session;
    this.#link = link;
    this.#onNews = onNews;
    const serverCertificateHashes = [{ algorithm: "sha-256", value: certificateSha256 }];
    this.#transport = new WebTransport(url, { serverCertificateHashes });
    link.onClose = (code, reason) => this.#close(code, reason);
    const unreachable = () =>
      new StigmaError("unreachable", `${new URL(url).host} did not answer: a firewall may be blocking UDP`);
    this.#deadline = { atMs: performance.now() + HANDSHAKE_MS_MAX, error: unreachable };
    this.#transport.closed.then(
      ({ closeCode = 0, reason }) =>
        this.#end(new StigmaError("closed", reason || "the server closed the connection", closeCode)),
      () => this.#end(this.#writers ? lost("it was cut") : unreachable()),
    );
    this.#carry(hello).catch((error) => this.#fail(error));
    this.pump();
  }

  /** @param {StigmaError} error */
  #end(error) {
    this.#session.handleEnd(this.#link, error, performance.now());
    this.#onNews();
  }

  /**
   * @param {number} closeCode
   * @param {string} reason
   */
  #close(closeCode, reason) {
    clearTimeout(this.#timer);
    try {
      this.#transport.close({ closeCode, reason });
    } catch {
      // Some browsers refuse to close a session that has not opened.
    }
  }

  /** Sends whatever is due. Each arrival calls it too, because a hidden tab's timers hardly run. */
  pump() {
    const [session, link, nowMs] = [this.#session, this.#link, performance.now()];
    if (link.isClosed) return;
    if (nowMs >= this.#deadline.atMs) return this.#end(this.#deadline.error());
    if (this.#writers) {
      const report = session.pollReport(link, nowMs);
      if (report) this.#writers.datagrams.write(report).catch((error) => this.#fail(error));
      const request = this.#isWriting ? null : session.pollRequest(link, nowMs);
      if (request) this.#write(this.#writers.stream, request).catch((error) => this.#fail(error));
    }
    const waitMs = link.reportDueMs - nowMs;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.pump(), waitMs > 0 ? Math.min(waitMs, PUMP_GAP_MS_MAX) : PUMP_GAP_MS_MAX);
  }

  /**
   * @param {WritableStreamDefaultWriter} stream
   * @param {Uint8Array} message
   */
  async #write(stream, message) {
    this.#isWriting = true;
    await stream.write(framed(message));
    this.#isWriting = false;
    this.pump();
  }

  /** @param {Uint8Array} hello */
  async #carry(hello) {
    const [session, link, transport, deframer] = [this.#session, this.#link, this.#transport, new Deframer()];
    await transport.ready;
    this.#deadline = { atMs: performance.now() + JOIN_MS_MAX, error: () => lost("the server gave no seat") };
    /** @type {WebTransportDatagramDuplexStream & { createWritable?: () => WritableStream }} */
    const datagrams = transport.datagrams;
    // The limit has had two names.
    const limit =
      "incomingMaxBufferedDatagrams" in datagrams ? "incomingMaxBufferedDatagrams" : "incomingHighWaterMark";
    Object.assign(datagrams, { [limit]: DATAGRAMS_WAITING_MAX });
    const stream = await transport.createBidirectionalStream();
    this.#writers = {
      stream: stream.writable.getWriter(),
      datagrams: (datagrams.createWritable?.() ?? datagrams.writable).getWriter(),
    };
    await Promise.all([
      this.#write(this.#writers.stream, hello),
      this.#read(stream.readable, false, (chunk, nowMs) => {
        for (const message of deframer.take(chunk)) session.handleMessage(link, decodeMessage(message), nowMs);
      }),
      this.#read(datagrams.readable, true, (datagram, nowMs) =>
        session.handleUpdate(link, decodeUpdate(datagram), nowMs),
      ),
    ]);
  }

  /**
   * @param {ReadableStream<Uint8Array>} readable
   * @param {boolean} carriesUpdates
   * @param {(bytes: Uint8Array, nowMs: number) => void} handle
   */
  async #read(readable, carriesUpdates, handle) {
    const reader = readable.getReader();
    for (;;) {
      const { value } = await reader.read();
      if (!value || this.#link.isClosed) throw new Error("its stream has ended");
      const [hadSight, nowMs] = [this.#link.firstSightMs !== null, performance.now()];
      handle(value, nowMs);
      // Only updates are a sign of life: pongs would hide a stopped universe, or a path that drops datagrams.
      if (!this.#hasFailed && (hadSight ? carriesUpdates : this.#link.firstSightMs !== null)) {
        this.#deadline = { atMs: nowMs + SILENCE_MS_MAX, error: () => lost("the server has gone silent") };
      }
      this.#onNews();
      this.pump();
    }
  }

  /** @param {unknown} error */
  #fail(error) {
    if (error instanceof StigmaError) return this.#end(error);
    const why = error instanceof Error ? error.message : String(error);
    const atMs = Math.min(this.#deadline.atMs, performance.now() + REASON_WAIT_MS);
    [this.#hasFailed, this.#deadline] = [true, { atMs, error: () => lost(why) }];
  }
}

/** @param {string} why */
function lost(why) {
  return new StigmaError("lost", `the connection was lost: ${why}`);
}
