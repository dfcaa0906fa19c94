// Inputs on their way to the server.

import { areEqual } from "./bytes.js";

/** @import { Input, Receipt, Report } from "./encode.js" */

const REPORTED_MAX = 16;
const UNCONFIRMED_MAX = 1024;

/** @type {Input} */
const CENTRED = { tick: 0, lagTicks: 0, helm: { forward: 0, left: 0, turn: 0 }, own: new Uint8Array() };

/** Repeats each input in every report until an update confirms it, so that a lost datagram costs no round trip. */
export class InputBuffer {
  #newest = 0;
  /** The number of the newest that the active connection's node has had. */
  #acknowledged = 0;
  /** @type {Input[]} The last few that were confirmed. */
  #recent = [];
  /** The newest that the server has applied. */
  confirmed = CENTRED;
  /** @type {Input[]} */
  unconfirmed = [];

  /** Where the controls are now. */
  get latest() {
    return this.unconfirmed.at(-1) ?? this.confirmed;
  }

  /**
   * Notes the controls, and says whether they have moved.
   *
   * @param {Input} input
   */
  push(input) {
    const { helm, own } = this.latest;
    const axes = /** @type {const} */ (["forward", "left", "turn"]);
    if (axes.every((axis) => helm[axis] === input.helm[axis]) && areEqual(own, input.own)) return false;
    this.#append(input);
    return true;
  }

  /** @param {Input} input */
  #append(input) {
    this.#newest++;
    if (this.unconfirmed.push(input) > UNCONFIRMED_MAX) this.unconfirmed.shift();
  }

  /**
   * Starts again after a lost connection.
   *
   * If the seat was kept, the game gets each change of its own controls that it has missed, so
   * that no tap is lost. Of the helm, only where it is now counts.
   *
   * @param {number} taken The number of the newest input that the game has had.
   * @param {boolean} isSameStay
   * @param {number} tick
   */
  restart(taken, isSameStay, tick) {
    const held = this.latest;
    const missed = isSameStay && this.#newest > taken ? this.unconfirmed.splice(taken - this.#newest) : [];
    const firstChange = missed.findIndex(({ own }) => !areEqual(own, this.latest.own));
    missed.splice(0, firstChange < 0 ? missed.length : firstChange);
    this.#newest = this.#acknowledged = taken;
    [this.#recent, this.confirmed, this.unconfirmed] = [[], CENTRED, []];
    for (const { own } of [...missed, held]) {
      const input = { tick, lagTicks: 0, helm: held.helm, own };
      // A server that has not noticed the loss still holds the old controls, so even centred ones are sent.
      if (!this.push(input) && taken > 0 && this.unconfirmed.length === 0) this.#append(input);
    }
  }

  /**
   * After a handoff, the new connection gets every input after `taken`. The old one confirms an input when it has
   * passed it on, so even one that is confirmed may not have arrived yet. The server drops repeats by their numbers.
   *
   * @param {number} taken
   * @param {number} tick
   */
  handOver(taken, tick) {
    [this.#acknowledged, this.#newest] = [taken, Math.max(this.#newest, taken)];
    if (this.unconfirmed.length === 0) this.#append({ ...this.confirmed, tick });
  }

  /** @param {number} number */
  confirm(number) {
    this.#acknowledged = Math.max(this.#acknowledged, number);
    const fresh = this.unconfirmed.splice(0, this.unconfirmed.length - Math.max(this.#newest - number, 0));
    if (fresh.length > 0) this.#recent = [...this.#recent, ...fresh].slice(-REPORTED_MAX);
    this.confirmed = fresh.at(-1) ?? this.confirmed;
  }

  /**
   * @param {Receipt} receipt
   * @returns {Report}
   */
  report(receipt) {
    const count = Math.min(this.#newest - this.#acknowledged, REPORTED_MAX);
    const inputs = count > 0 ? [...this.#recent, ...this.unconfirmed].slice(-count) : [];
    return { receipt, inputNumber: this.#newest, inputs };
  }
}
