// The game's notices, each taken once from whichever connection brings it first.

/** @import { Numbering } from "./decode.js" */
/** @import { DoubtQueue } from "./doubts.js" */
/** @import { Schema } from "./schema.js" */

/** What the notices that the game has not taken may come to, with the overhead for each. */
const NOTICES_BYTES_MAX = 4 << 20;
const NOTICE_OVERHEAD_BYTES = 32;
/** How many of the newest are remembered, in case a crash puts them in doubt. */
const RECENT_MAX = 256;

export class NoticeInbox {
  dropped = 0;
  #schema;
  #doubts;
  /** @type {{ series: bigint, next: number, link: number } | null} With the connection that brought the series. */
  #wanted = null;
  /** @type {{ value: unknown, bytes: number }[]} */
  #untaken = [];
  #untakenBytes = 0;
  /** @type {{ tick: number, value: unknown }[]} */
  #recent = [];

  /**
   * @param {Schema} schema
   * @param {DoubtQueue} doubts
   */
  constructor(schema, doubts) {
    this.#schema = schema;
    this.#doubts = doubts;
  }

  /**
   * Takes the notices of one sight.
   *
   * @param {number} link The number of its connection. A later one has a higher.
   * @param {number} tick
   * @param {Numbering} start Where the first stands.
   * @param {Uint8Array[]} notices
   */
  handle(link, tick, { series, sinceTick, next }, notices) {
    let wanted = (this.#wanted ??= { series, next, link });
    if (wanted.series !== series) {
      // An old connection may still be bringing the end of an old series.
      if (link < wanted.link) return;
      for (const { tick, value } of this.#recent.splice(0)) {
        if (tick > sinceTick) this.#doubts.push({ kind: "notice", notice: value });
      }
      this.#doubts.push({ kind: "noticesMissed" });
      wanted = this.#wanted = { series, next, link };
    }
    if (next > wanted.next) this.#doubts.push({ kind: "noticesMissed" });
    const fresh = notices.slice(Math.max(wanted.next - next, 0));
    wanted.next = Math.max(wanted.next, next + notices.length);
    for (const notice of fresh) this.#keep(tick, notice);
  }

  /**
   * @param {number} tick
   * @param {Uint8Array} notice
   */
  #keep(tick, notice) {
    const value = this.#schema.decode(this.#schema.description.notice, notice);
    if (this.#recent.push({ tick, value }) > RECENT_MAX) this.#recent.shift();
    const bytes = notice.length + NOTICE_OVERHEAD_BYTES;
    this.#untaken.push({ value, bytes });
    for (this.#untakenBytes += bytes; this.#untakenBytes > NOTICES_BYTES_MAX; this.dropped++) {
      this.#untakenBytes -= this.#untaken.shift()?.bytes ?? 0;
      this.#doubts.push({ kind: "noticesMissed" });
    }
  }

  take() {
    this.#untakenBytes = 0;
    return this.#untaken.splice(0).map((notice) => notice.value);
  }
}
