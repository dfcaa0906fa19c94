// Which node to connect to next, and when.

/** @import { Address } from "./discovery.js" */

/** The bounds of the exponential backoff between tries at resuming. */
const RETRY_GAP_MS_MIN = 100;
const RETRY_GAP_MS_MAX = 2000;
/** The most nodes in a row that may point to another in place of a welcome. */
export const HOPS_MAX = 8;
/** More than this many mean that the player is between two nodes, each of which points to the other. */
const HOPS_AT_ONCE_MAX = 2;
const HOP_GAP_MS = 50;
/** One try in this many skips the fallback nodes. It is odd, so that those go to the last node and home in turn. */
const FALLBACK_CYCLE = 9;

/** In here an address of `null` is *home*: the server at which the client first joined. */
export class DialPlanner {
  /** @type {{ atMs: number, address: Address | null } | null} The next try, unless one is under way or needless. */
  due = { atMs: -Infinity, address: null };
  failures = 0;
  /** @type {Address | null} Where the player was last heard to be. */
  #lastNode = null;
  /** @type {Address[]} Nodes that can redirect to the player if theirs fails. The last is tried first. */
  fallbacks = [];
  #isTryingFallback = false;
  #hops = 0;
  /** @type {number | null} When the last connection that played was lost. */
  #lostMs = null;
  #resumeForMs;
  /** Clients that were cut off together come back apart. */
  #jitter = 0.5 + Math.random();

  /** @param {number} resumeForMs */
  constructor(resumeForMs) {
    this.#resumeForMs = resumeForMs;
  }

  /**
   * Takes a redirect from the active connection.
   *
   * @param {Address} address
   * @param {number} nowMs
   */
  follow(address, nowMs) {
    this.#lastNode = address;
    this.due = { atMs: nowMs, address };
    this.#hops = this.failures = 0;
  }

  /**
   * Takes a redirect that came in place of a welcome, and says whether it is followed.
   *
   * @param {Address} address
   * @param {number} nowMs
   */
  hop(address, nowMs) {
    if (++this.#hops > HOPS_MAX) return false;
    const atMs = nowMs + HOP_GAP_MS * Math.max(this.#hops - HOPS_AT_ONCE_MAX, 0);
    [this.#lastNode, this.due] = [address, { atMs, address }];
    this.#isTryingFallback = false;
    return true;
  }

  /**
   * The client plays at `address`, and needs no other.
   *
   * @param {Address | null} address
   */
  settle(address) {
    this.#lastNode = address;
    this.due = this.#lostMs = null;
    this.#hops = this.failures = 0;
    this.#isTryingFallback = false;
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
    if (this.#isTryingFallback && !wasAnswered) this.fallbacks.pop();
    const gapMs = Math.min(RETRY_GAP_MS_MIN * 2 ** this.failures, RETRY_GAP_MS_MAX);
    // The last node may be gone for good, or be back with another certificate. Home will know.
    const triesHome = this.#lostMs !== null && this.failures % 2 === 1;
    // Another node answers at once, where one that has failed would be waited for. But it may be cut off itself.
    const mayAsk = this.#lostMs !== null && this.failures % FALLBACK_CYCLE !== FALLBACK_CYCLE - 1;
    const fallback = mayAsk ? this.fallbacks.at(-1) : undefined;
    this.#isTryingFallback = fallback !== undefined;
    this.due = { atMs: nowMs + gapMs * this.#jitter, address: fallback ?? (triesHome ? null : this.#lastNode) };
    [this.#hops, this.failures] = [0, this.failures + 1];
    return this.#lostMs === null || nowMs - this.#lostMs < this.#resumeForMs;
  }
}
