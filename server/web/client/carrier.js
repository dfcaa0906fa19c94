// Choosing what carries a connection, by a race in which one transport has a head start, as in Happy Eyeballs.

import { defer } from "./deferred.js";
import { CloseCode, StigmaError } from "./error.js";
import { WebSocketCarrier } from "./websocket.js";
import { WebTransportCarrier } from "./webtransport.js";

/** @import { Address } from "./discovery.js" */

/** @typedef {"webtransport" | "websocket"} Transport */

/**
 * A stream of messages and datagrams, each way.
 *
 * @typedef {object} Carrier
 * @property {Transport} transport
 * @property {Promise<void>} opened It rejects with an error that says why not.
 * @property {Promise<StigmaError>} closed
 * @property {(onMessage: (bytes: Uint8Array) => void, onDatagram: (bytes: Uint8Array) => void) => Promise<unknown>} read
 * @property {(message: Uint8Array) => Promise<void>} sendMessage Only one may be under way.
 * @property {(datagram: Uint8Array) => Promise<void>} sendDatagram
 * @property {(code: number, reason: string) => void} close
 */

/** The second transport is begun after this long, and taken after twice as long. */
const HEAD_START_MS = 600;
const HANDSHAKE_MS_MAX = 5000;

/**
 * The transports that there are here, the best first.
 *
 * @returns {Transport[]}
 */
export function availableTransports() {
  /** @type {Transport[]} */
  const all = [];
  if (typeof WebTransport !== "undefined") all.push("webtransport");
  if (typeof WebSocket !== "undefined") all.push("websocket");
  // Safari's WebTransport is reported to stall after some megabytes: WebKit's bug 319818.
  return Object(globalThis.navigator).vendor === "Apple Computer, Inc." ? all.reverse() : all;
}

/**
 * Opens the first of `transports`, or the second if that fails or is slow.
 *
 * @param {Transport[]} transports
 * @param {Address} address
 * @param {string | URL} home The HTTP address at which the client first joined.
 * @returns {Promise<Carrier>}
 */
export async function openCarrier(transports, address, home) {
  /** @type {ReturnType<typeof setTimeout>[]} */
  const timers = [];
  const wait = (/** @type {number} */ ms) => new Promise((resolve) => timers.push(setTimeout(resolve, ms)));
  /** @type {Carrier[]} */
  const begun = [];
  const open = async (/** @type {Transport} */ transport) => {
    const carrier = transport === "websocket" ? new WebSocketCarrier(address, home) : new WebTransportCarrier(address);
    begun.push(carrier);
    const late = wait(HANDSHAKE_MS_MAX).then(() => Promise.reject(new Error(carrier.silence)));
    await Promise.race([carrier.opened, late]);
    return carrier;
  };
  /** @type {import("./deferred.js").Deferred<void>} */
  const firstFailure = defer();
  const tries = transports.map(async (transport, place) => {
    if (place === 0) return open(transport).catch((error) => (firstFailure.resolve(), Promise.reject(error)));
    const turn = wait(2 * HEAD_START_MS);
    await Promise.race([firstFailure.promise, wait(HEAD_START_MS)]);
    const carrier = await open(transport);
    await Promise.race([firstFailure.promise, turn]);
    return carrier;
  });
  /** @type {Carrier | undefined} */
  let winner;
  try {
    return (winner = await Promise.any(tries));
  } catch (error) {
    const whys = /** @type {AggregateError} */ (error).errors.map((it) => it.message);
    throw new StigmaError("unreachable", whys.join("; "));
  } finally {
    timers.forEach(clearTimeout);
    for (const loser of begun.filter((it) => it !== winner)) {
      if (winner && loser.transport === "websocket") closeOnceOpen(loser);
      else loser.close(CloseCode.STALLED, "");
    }
  }
}

/**
 * A browser logs an error for a WebSocket that is closed while it opens, though here nothing is wrong.
 *
 * @param {Carrier} carrier
 */
function closeOnceOpen(carrier) {
  const close = () => (clearTimeout(timer), carrier.close(CloseCode.STALLED, ""));
  const timer = setTimeout(close, HANDSHAKE_MS_MAX);
  carrier.opened.then(close, close);
}
