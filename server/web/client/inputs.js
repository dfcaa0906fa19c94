// Inputs on their way to the server.

import { areEqual } from "./bytes.js";

/** @import { Input, Receipt, Report } from "./encode.js" */

const REPORTED_MAX = 16;
const UNCONFIRMED_MAX = 1024;

/** @type {Input} */
const CENTRED = { tick: 0, lagTicks: 0, helm: { forward: 0, left: 0, turn: 0 }, own: new Uint8Array() };

/** Repeats each input in every report until an update confirms it, so that a lost datagram costs no round trip. */
export class Inputs {
  #newest = 0;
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
    this.#newest++;
    if (this.unconfirmed.push(input) > UNCONFIRMED_MAX) this.unconfirmed.shift();
    return true;
  }

  /**
   * A new connection counts from 1, and starts with the controls centred.
   *
   * @param {number} tick
   */
  startAgain(tick) {
    const held = { ...this.latest, tick, lagTicks: 0 };
    [this.#newest, this.confirmed, this.unconfirmed] = [0, CENTRED, []];
    this.push(held);
  }

  /**
   * After a handoff the ship is still under the controls that were confirmed. The new connection gets the rest
   * again, since the old one may have lost them, or else just where the controls are.
   *
   * @param {number} tick
   */
  carryOver(tick) {
    if (this.unconfirmed.length === 0) this.unconfirmed.push({ ...this.confirmed, tick });
    this.#newest = this.unconfirmed.length;
  }

  /** @param {number} number */
  confirm(number) {
    const count = this.unconfirmed.length - Math.max(this.#newest - number, 0);
    this.confirmed = this.unconfirmed.splice(0, count).at(-1) ?? this.confirmed;
  }

  /**
   * @param {Receipt} receipt
   * @returns {Report}
   */
  report(receipt) {
    return { receipt, inputNumber: this.#newest, inputs: this.unconfirmed.slice(-REPORTED_MAX) };
  }
}
