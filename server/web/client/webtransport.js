// A connection by WebTransport.

import { Deframer } from "./decode.js";
import { framed } from "./encode.js";
import { StigmaError, lost } from "./error.js";

/** @import { Carrier } from "./carrier.js" */
/** @import { Address } from "./discovery.js" */

/** Chromium would queue one, and lose the rest while a frame is drawn. */
const DATAGRAMS_WAITING_MAX = 64;

/** @implements {Carrier} */
export class WebTransportCarrier {
  /** @readonly */
  transport = "webtransport";
  #session;
  #stream;

  /** @param {Address} address */
  constructor({ url, certificateSha256 }) {
    this.silence = `${new URL(url).host} did not answer: a firewall may be blocking UDP`;
    const serverCertificateHashes = [{ algorithm: "sha-256", value: certificateSha256 }];
    this.#session = new WebTransport(url, { serverCertificateHashes });
    this.closed = this.#session.closed.then(
      ({ closeCode = 0, reason }) => new StigmaError("closed", reason || "the server closed the connection", closeCode),
      () => lost("it was cut"),
    );
    this.opened = Promise.resolve(this.#session.ready).catch(() => Promise.reject(new Error(this.silence)));
    this.#stream = this.opened.then(() => this.#openStream());
    // Whoever reads or writes is told.
    this.#stream.catch(() => {});
  }

  async #openStream() {
    /** @type {WebTransportDatagramDuplexStream & { createWritable?: () => WritableStream }} */
    const datagrams = this.#session.datagrams;
    // The limit has had two names.
    const limit =
      "incomingMaxBufferedDatagrams" in datagrams ? "incomingMaxBufferedDatagrams" : "incomingHighWaterMark";
    Object.assign(datagrams, { [limit]: DATAGRAMS_WAITING_MAX });
    const { readable, writable } = await this.#session.createBidirectionalStream();
    return {
      readable,
      writer: writable.getWriter(),
      datagramWriter: (datagrams.createWritable?.() ?? datagrams.writable).getWriter(),
    };
  }

  /**
   * @param {(bytes: Uint8Array) => void} onMessage
   * @param {(bytes: Uint8Array) => void} onDatagram
   */
  async read(onMessage, onDatagram) {
    const [{ readable }, deframer] = [await this.#stream, new Deframer()];
    await Promise.all([
      drain(readable, (chunk) => {
        for (const message of deframer.take(chunk)) onMessage(message);
      }),
      drain(this.#session.datagrams.readable, onDatagram),
    ]);
  }

  /** @param {Uint8Array} message */
  async sendMessage(message) {
    await (await this.#stream).writer.write(framed(message));
  }

  /** @param {Uint8Array} datagram */
  async sendDatagram(datagram) {
    await (await this.#stream).datagramWriter.write(datagram);
  }

  /**
   * @param {number} closeCode
   * @param {string} reason
   */
  close(closeCode, reason) {
    try {
      this.#session.close({ closeCode, reason });
    } catch {
      // Some browsers refuse to close a session that has not opened.
    }
  }
}

/**
 * @param {ReadableStream<Uint8Array>} readable
 * @param {(bytes: Uint8Array) => void} handle
 */
async function drain(readable, handle) {
  const reader = readable.getReader();
  for (;;) {
    const { value } = await reader.read();
    if (!value) throw new Error("its stream has ended");
    handle(value);
  }
}
