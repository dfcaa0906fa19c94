// Why a client cannot join or go on.

/** The codes with which either end closes a connection. A newer server may send others. */
export const CloseCode = Object.freeze({
  LEFT: 0,
  STOPPING: 1,
  FULL: 2,
  VERSION: 3,
  BAD_MESSAGE: 4,
  TOO_FAST: 5,
  STALLED: 6,
  FAULT: 7,
  TOKEN: 8,
  REPLACED: 9,
  DISMISSED: 10,
  ORIGIN: 11,
  UNAVAILABLE: 12,
});

/**
 * - `unsupported`: the transport that was asked for is not in this browser.
 * - `discovery`: the server's HTTP address gave no usable answer.
 * - `unreachable`: no transport could be opened.
 * - `closed`: one end closed the connection; `code` says why.
 * - `lost`: the connection failed.
 * - `protocol`: the server's bytes make no sense.
 * - `busy`: too many messages are waiting to be sent.
 *
 * @typedef {"unsupported" | "discovery" | "unreachable" | "closed" | "lost" | "protocol" | "busy"} ErrorKind
 */

/** Its message may hold the server's words: show it as text, never as markup. */
export class StigmaError extends Error {
  /**
   * @param {ErrorKind} kind
   * @param {string} message
   * @param {number} [code]
   */
  constructor(kind, message, code) {
    super(message);
    this.name = "StigmaError";
    this.kind = kind;
    /** A {@link CloseCode}, if the kind is `closed`. */
    this.code = code;
  }

  /** Whether another connection might fare better. */
  get mayPass() {
    if (this.kind === "closed")
      return [CloseCode.STALLED, CloseCode.FULL, CloseCode.UNAVAILABLE, CloseCode.STOPPING].some(
        (code) => code === this.code,
      );
    return this.kind === "lost" || this.kind === "unreachable" || this.kind === "discovery";
  }
}

/**
 * @param {string} complaint
 * @returns {never}
 */
export function broken(complaint) {
  throw new StigmaError("protocol", `the server broke the protocol: ${complaint}`);
}

/** @param {string} why */
export function lost(why) {
  return new StigmaError("lost", `the connection was lost: ${why}`);
}
