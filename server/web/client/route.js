// Which node to connect to next, and when.

/** @import { Address } from "./discovery.js" */

/** The waits between tries at resuming double from the first to the second. */
const RETRY_GAP_MS_MIN = 100;
const RETRY_GAP_MS_MAX = 2000;
/** The most nodes in a row that may point to another in place of a welcome. */
export const HOPS_MAX = 8;
/** More than this many mean that the player is between two nodes, each of which points to the other. */
const HOPS_AT_ONCE_MAX = 2;
const HOP_GAP_MS = 50;
/** It is odd, so that the tries between are at the last node and at home in turn. */
const ASKS_IN_A_ROW = 9;

/** In here an address of `null` is *home*: the server at which the client first joined. */
export class Route {
  /** @type {{ atMs: number, address: Address | null } | null} The next try, unless one is under way or needless. */
  due = { atMs: -Infinity, address: null };
  failures = 0;
  /** @type {Address | null} Where the player was last heard to be. */
  #known = null;
  /** @type {Address[]} Nodes that will know where they are, of which the last is asked. */
  others = [];
  #isAsking = false;
  #hops = 0;
  /** @type {number | null} When the last connection that played was lost. */
  #lostMs = null;
  #resumeForMs;
  /** Clients that were cut off together come back apart. */
  #spread = 0.5 + Math.random();

  /** @param {number} resumeForMs */
  constructor(resumeForMs) {
    this.#resumeForMs = resumeForMs;
  }

  /**
   * Takes word from a connection that plays.
   *
   * @param {Address} address
   * @param {number} nowMs
   */
  follow(address, nowMs) {
    [this.#known, this.due, this.#hops, this.failures] = [address, { atMs: nowMs, address }, 0, 0];
  }

  /**
   * Takes word that came in place of a welcome, and says whether it is followed.
   *
   * @param {Address} address
   * @param {number} nowMs
   */
  hop(address, nowMs) {
    if (++this.#hops > HOPS_MAX) return false;
    const atMs = nowMs + HOP_GAP_MS * Math.max(this.#hops - HOPS_AT_ONCE_MAX, 0);
    [this.#known, this.due] = [address, { atMs, address }];
    this.#isAsking = false;
    return true;
  }

  /**
   * The client plays at `address`, and needs no other.
   *
   * @param {Address | null} address
   */
  settle(address) {
    [this.#known, this.due, this.#hops, this.failures, this.#lostMs] = [address, null, 0, 0, null];
    this.#isAsking = false;
  }

  /**
   * No connection plays any more.
   *
   * @param {number} nowMs
   */
  lose(nowMs) {
    [this.#lostMs, this.failures] = [nowMs, 0];
  }

  /**
   * Plans another try after a failure, and says whether there is time for one.
   *
   * @param {boolean} wasAnswered
   * @param {number} nowMs
   */
  retry(wasAnswered, nowMs) {
    if (this.#isAsking && !wasAnswered) this.others.pop();
    const gapMs = Math.min(RETRY_GAP_MS_MIN * 2 ** this.failures, RETRY_GAP_MS_MAX);
    // The last node may be gone for good, or be back with another certificate. Home will know.
    const triesHome = this.#lostMs !== null && this.failures % 2 === 1;
    // Another node answers at once, where one that has failed would be waited for. But it may be cut off itself.
    const mayAsk = this.#lostMs !== null && this.failures % ASKS_IN_A_ROW !== ASKS_IN_A_ROW - 1;
    const other = mayAsk ? this.others.at(-1) : undefined;
    this.#isAsking = other !== undefined;
    this.due = { atMs: nowMs + gapMs * this.#spread, address: other ?? (triesHome ? null : this.#known) };
    [this.#hops, this.failures] = [0, this.failures + 1];
    return this.#lostMs === null || nowMs - this.#lostMs < this.#resumeForMs;
  }
}
