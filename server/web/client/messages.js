// The game's messages, from `send` until the server has them on its disk. Each connection sends them from where its
// welcome says that the game has come to, and the server drops repeats.

import { encodeGameMessage } from "./encode.js";
import { StigmaError } from "./error.js";

/** @import { Progress } from "./decode.js" */
/** @import { DoubtQueue } from "./doubts.js" */
/** @import { Schema } from "./schema.js" */

const UNCONFIRMED_MAX = 256;

export class MessageOutbox {
  #schema;
  #doubts;
  /** @type {number | null} The stay that the numbers are of. */
  #stay = null;
  /** The number of the newest that the server has confirmed. */
  #confirmed = 0;
  /** @type {Uint8Array[]} Sent and not confirmed. They are numbered on from `#confirmed`. */
  #sent = [];
  /** @type {Uint8Array[]} */
  #unsent = [];
  /** The number of the newest that the active connection need not send. */
  #written = 0;

  /**
   * @param {Schema} schema
   * @param {DoubtQueue} doubts
   */
  constructor(schema, doubts) {
    this.#schema = schema;
    this.#doubts = doubts;
  }

  get #newest() {
    return this.#confirmed + this.#sent.length;
  }

  /** @param {Uint8Array} message */
  push(message) {
    if (this.#sent.length + this.#unsent.length === UNCONFIRMED_MAX) {
      throw new StigmaError("busy", `${UNCONFIRMED_MAX} messages are waiting for the server already`);
    }
    this.#unsent.push(message);
  }

  /**
   * Goes on with a new connection. At a handoff the old one may have confirmed more since this one's welcome.
   *
   * @param {Progress} progress
   * @param {boolean} isHandoff
   */
  handleSwitch({ stay, messageNumber }, isHandoff) {
    const isSameStay = this.#stay === stay;
    const hasGoneBack = isSameStay && messageNumber < this.#confirmed && !isHandoff;
    if (hasGoneBack) this.#doubts.push({ kind: "messagesUndone", count: this.#confirmed - messageNumber });
    // If the game has had more than were sent, another page has used these numbers under the same key.
    if (hasGoneBack || !isSameStay || messageNumber > this.#newest) {
      this.#doubt(this.#sent.splice(0));
      this.#confirmed = messageNumber;
    }
    [this.#stay, this.#written] = [stay, Math.max(messageNumber, this.#confirmed)];
  }

  /** The next message for the active connection. */
  poll() {
    if (this.#written === this.#newest) this.#sent.push(...this.#unsent.splice(0, 1));
    const message = this.#sent[this.#written - this.#confirmed];
    return message ? encodeGameMessage(++this.#written, message) : null;
  }

  /**
   * @param {number} stay That of the connection which says so.
   * @param {number} number
   */
  handleConfirmation(stay, number) {
    if (stay !== this.#stay) return;
    this.#confirmed += this.#sent.splice(0, number - this.#confirmed).length;
    this.#written = Math.max(this.#written, this.#confirmed);
  }

  /** The stay has ended, so none that waits will be confirmed. */
  giveUp() {
    this.#doubt([...this.#sent.splice(0), ...this.#unsent.splice(0)]);
    this.#written = this.#confirmed;
  }

  /** @param {Uint8Array[]} messages */
  #doubt(messages) {
    for (const bytes of messages) {
      this.#doubts.push({ kind: "message", message: this.#schema.decode(this.#schema.description.message, bytes) });
    }
  }
}
