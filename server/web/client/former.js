// What is left of a connection once the player has followed their ship to another node.

/** @import { Link } from "./link.js" */

/** When the new node has brought none of the missing bodies for this long, it is not going to. */
const CATCH_UP_PAUSE_MS_MAX = 1000;
/** Enough for the largest view at the default budget. */
const CATCH_UP_MS_MAX = 20_000;

/**
 * A new connection starts from nothing, and a large view takes seconds to arrive. So the old one goes on showing
 * the bodies that the new one lacks.
 */
export class Former {
  #leftMs;
  /** @type {Set<bigint>} The bodies that no later connection has brought. */
  #missing;
  /** When a body that any former was showing last came. */
  #progressedMs;

  /**
   * @param {Link} link
   * @param {number} nowMs
   */
  constructor(link, nowMs) {
    this.link = link;
    this.#missing = new Set(link.told?.replica.bodies.keys());
    this.#leftMs = this.#progressedMs = nowMs;
  }

  /**
   * Takes the bodies that have come on the connection that now plays. The nearest come first, so while a newer
   * former's are arriving, an older one's may yet follow.
   *
   * @param {Former[]} formers
   * @param {bigint[]} ids
   * @param {number} nowMs
   */
  static giveUp(formers, ids, nowMs) {
    const awaited = ids.filter((id) => formers.some((former) => former.#missing.delete(id)));
    if (awaited.length > 0) for (const former of formers) former.#progressedMs = nowMs;
  }

  /**
   * Stops showing bodies when their time is up, and says whether it is still of any use.
   *
   * @param {number} nowMs
   */
  lasts(nowMs) {
    const endMs = Math.min(this.#progressedMs + CATCH_UP_PAUSE_MS_MAX, this.#leftMs + CATCH_UP_MS_MAX);
    if (nowMs >= endMs) this.#missing.clear();
    return this.#missing.size > 0;
  }

  /** @param {bigint} id */
  body(id) {
    return this.#missing.has(id) ? this.link.told?.replica.bodies.get(id) : undefined;
  }

  *bodies() {
    for (const id of this.#missing) {
      const known = this.body(id);
      if (known) yield known;
    }
  }
}
