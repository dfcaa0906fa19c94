// What a client cannot vouch for.

/**
 * An exception to the rule that messages and notices arrive once and in order.
 *
 * - `message`: the game may or may not have had it, and it is not sent again.
 * - `messagesUndone`: the server has gone back to before `count` of the last messages that it had confirmed.
 * - `notice`: it has come, but the server has since gone back to before it.
 * - `noticesMissed`: some notices may not have come.
 * - `seatTakenOver`: another client had this seat, as before a reload. The first notices may have come to that one too,
 *   and some to neither.
 *
 * @typedef {{ kind: "message", message: unknown } | { kind: "messagesUndone", count: number }
 *   | { kind: "notice", notice: unknown } | { kind: "noticesMissed" } | { kind: "seatTakenOver" }} Doubt
 */

/** Beyond this many that the game has not taken, the oldest make way. */
const DOUBTS_MAX = 1024;

export class DoubtQueue {
  /** @type {Doubt[]} */
  #all = [];

  /** @param {Doubt} doubt */
  push(doubt) {
    if (doubt.kind === "noticesMissed" && this.#all.at(-1)?.kind === doubt.kind) return;
    if (this.#all.push(doubt) > DOUBTS_MAX) this.#all.shift();
  }

  take() {
    return this.#all.splice(0);
  }
}
