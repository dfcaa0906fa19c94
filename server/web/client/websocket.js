// A connection by WebSocket. Each binary message starts with a byte that says what it is.

import { defer } from "./deferred.js";
import { socketUrl } from "./discovery.js";
import { StigmaError, broken, lost } from "./error.js";

/** @import { Carrier } from "./carrier.js" */
/** @import { Deferred } from "./deferred.js" */
/** @import { Address } from "./discovery.js" */

const [STREAM, DATAGRAM, CREDIT] = [0, 1, 2];
/** How much of the stream may be on its way or unread, how much more each credit allows, and what a message adds. */
const WINDOW_BYTES = 16 << 10;
const CREDIT_BYTES = 4 << 10;
const MESSAGE_OVERHEAD_BYTES = 4;
/** With this much unsent, a report would only be stale by the time that it left. */
const UNSENT_BYTES_MAX = WINDOW_BYTES + (2 << 10);
/** A close code is sent as this much more, among the statuses that are left to applications. */
const FIRST_STATUS = 4000;

/** @implements {Carrier} */
export class WebSocketCarrier {
  /** @readonly */
  transport = "websocket";
  #socket;
  #creditBytes = WINDOW_BYTES;
  /** @type {Deferred<void>} */
  #nextCredit = defer();

  /**
   * @param {Address} address
   * @param {string | URL} home
   */
  constructor(address, home) {
    const url = socketUrl(address, home);
    this.silence = `no WebSocket could be opened to ${url}`;
    const socket = (this.#socket = new WebSocket(url));
    socket.binaryType = "arraybuffer";
    // The server says why it closes in a text, since a closing frame has little room.
    let reason = "the server closed the connection";
    socket.addEventListener("message", ({ data }) => {
      if (typeof data === "string") reason = data;
    });
    /** @type {Promise<StigmaError>} */
    this.closed = new Promise((resolve) =>
      socket.addEventListener("close", ({ code }) =>
        resolve(code >= FIRST_STATUS ? new StigmaError("closed", reason, code - FIRST_STATUS) : lost("it was cut")),
      ),
    );
    /** @type {Promise<void>} */
    this.opened = new Promise((resolve, reject) => {
      socket.addEventListener("open", () => resolve());
      this.closed.then(() => reject(new Error(this.silence)));
    });
  }

  /**
   * @param {(bytes: Uint8Array) => void} onMessage
   * @param {(bytes: Uint8Array) => void} onDatagram
   */
  read(onMessage, onDatagram) {
    return new Promise((_, reject) =>
      this.#socket.addEventListener("message", ({ data }) => {
        if (typeof data === "string") return;
        const packet = new Uint8Array(data);
        try {
          if (packet[0] === STREAM) onMessage(packet.subarray(1));
          else if (packet[0] === DATAGRAM) onDatagram(packet.subarray(1));
          else if (packet[0] === CREDIT) this.#takeCredit();
          else broken("a WebSocket message is of an unknown kind");
        } catch (error) {
          reject(error);
        }
      }),
    );
  }

  #takeCredit() {
    this.#creditBytes += CREDIT_BYTES;
    this.#nextCredit.resolve();
    this.#nextCredit = defer();
  }

  /** @param {Uint8Array} message */
  async sendMessage(message) {
    const costBytes = MESSAGE_OVERHEAD_BYTES + message.length;
    while (this.#creditBytes < costBytes) await this.#nextCredit.promise;
    this.#creditBytes -= costBytes;
    this.#send(STREAM, message);
  }

  /** @param {Uint8Array} datagram */
  async sendDatagram(datagram) {
    if (this.#socket.bufferedAmount < UNSENT_BYTES_MAX) this.#send(DATAGRAM, datagram);
  }

  /**
   * @param {number} kind
   * @param {Uint8Array} bytes
   */
  #send(kind, bytes) {
    // A browser logs an error for each send on a socket that is closing.
    if (this.#socket.readyState !== WebSocket.OPEN) return;
    const packet = new Uint8Array(1 + bytes.length);
    packet[0] = kind;
    packet.set(bytes, 1);
    this.#socket.send(packet);
  }

  /**
   * @param {number} code
   * @param {string} reason
   */
  close(code, reason) {
    // It may take 123 bytes, and a UTF-16 unit takes up to three.
    this.#socket.close(FIRST_STATUS + code, reason.slice(0, 41));
  }
}
