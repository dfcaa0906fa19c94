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
export class DrainingLink {
  #replacedMs;
  /** @type {Set<bigint>} The bodies that no later connection has brought. */
  #missing;
  /** When a body that any draining link was showing last came. */
  #progressedMs;

  /**
   * @param {Link} link
   * @param {number} nowMs
   */
  constructor(link, nowMs) {
    this.link = link;
    this.#missing = new Set(link.remote?.replica.bodies.keys());
    this.#replacedMs = this.#progressedMs = nowMs;
  }

  /**
   * Stops showing the bodies that have arrived on the active connection. Any arrival gives every draining link more
   * time, since the nearest bodies come first and an older link's may yet follow.
   *
   * @param {DrainingLink[]} draining
   * @param {bigint[]} ids
   * @param {number} nowMs
   */
  static handleArrivals(draining, ids, nowMs) {
    const awaited = ids.filter((id) => draining.some((it) => it.#missing.delete(id)));
    if (awaited.length > 0) for (const it of draining) it.#progressedMs = nowMs;
  }

  /**
   * Stops showing bodies when their time is up, and says whether it is still of any use.
   *
   * @param {number} nowMs
   */
  keepShowing(nowMs) {
    const endMs = Math.min(this.#progressedMs + CATCH_UP_PAUSE_MS_MAX, this.#replacedMs + CATCH_UP_MS_MAX);
    if (nowMs >= endMs) this.#missing.clear();
    return this.#missing.size > 0;
  }

  /** @param {bigint} id */
  body(id) {
    return this.#missing.has(id) ? this.link.remote?.replica.bodies.get(id) : undefined;
  }

  *bodies() {
    for (const id of this.#missing) {
      const known = this.body(id);
      if (known) yield known;
    }
  }
}
