// What a client sends. A value that the server would refuse is a `RangeError` here.

import { Writer, encodeText } from "./bytes.js";
import { clamp } from "./motion.js";

/** @import { Label } from "./decode.js" */
/** @import { Helm } from "./motion.js" */

/**
 * @typedef {object} Hello
 * @property {string} name
 * @property {Uint8Array} key
 * @property {boolean} isResuming
 * @property {string | null} token
 * @property {Label | null} game
 * @property {number | null} node The number of the node at which the player last played.
 * @property {boolean} [isSpectator]
 */

/**
 * A part of the universe to see. The farther it reaches, the larger a body must be to show.
 *
 * @typedef {object} View
 * @property {"ship" | bigint | { xMm: bigint, yMm: bigint }} centre The player's ship, a body's id, or a `Place`.
 * @property {number} rangeM
 */

/** @typedef {{ tick: number, lagTicks: number, helm: Helm, own: Uint8Array }} Input */
/** @typedef {{ sights: number, update: number, missed: number }} Receipt */
/** @typedef {{ receipt: Receipt, inputNumber: number, inputs: Input[] }} Report */

export const VERSION = 2;
export const KEY_BYTES = 16;
const POSITION_MM_MAX = 9_200_000_000_000_000_000n;
/** Control codes, line and paragraph separators, and overrides of text direction. */
const REARRANGES_TEXT = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/u;

/**
 * @param {boolean} holds
 * @param {string} complaint
 */
export function demand(holds, complaint) {
  if (!holds) throw new RangeError(complaint);
}

/**
 * Why no server would take a name, or `null` if it will do.
 *
 * @param {string} name
 */
export function faultInName(name) {
  if (encodeText(name).length > 64) return "a name may be at most 64 bytes long";
  return REARRANGES_TEXT.test(name) ? "a name may not hold control characters" : null;
}

/** @param {string} token */
function checkToken(token) {
  demand(encodeText(token).length <= 4096, "a token may be at most 4,096 bytes long");
}

/** @param {Hello} hello */
export function encodeHello({ name, key, isResuming, token, game, node, isSpectator = false }) {
  const fault = faultInName(name);
  if (fault) throw new RangeError(fault);
  demand(key.length === KEY_BYTES, "a key must have 16 bytes");
  checkToken(token ?? "");
  const writer = new Writer().unsigned(VERSION).text(name).raw(key).bool(isResuming);
  writer.bool(token !== null);
  if (token !== null) writer.text(token);
  writer.bool(game !== null);
  if (game !== null) writer.text(game.name).unsigned(game.version);
  writer.bool(node !== null);
  if (node !== null) writer.byte(node);
  return writer.bool(isSpectator).finish();
}

/** @param {Uint8Array} message */
export function checkGameMessage(message) {
  demand(message.length <= 4096, "a message may be at most 4,096 bytes");
}

/**
 * @param {number} number
 * @param {Uint8Array} message
 */
export function encodeGameMessage(number, message) {
  return new Writer().unsigned(0).unsigned(number).bytes(message).finish();
}

/** @param {View[]} views */
export function encodeViews(views) {
  demand(views.length <= 4, "there may be at most 4 views");
  const inside = (/** @type {bigint} */ mm) =>
    mm > POSITION_MM_MAX ? POSITION_MM_MAX : mm < -POSITION_MM_MAX ? -POSITION_MM_MAX : mm;
  const writer = new Writer().unsigned(1).unsigned(views.length);
  for (const { centre, rangeM } of views) {
    demand(rangeM > 0, "a view's range must be above zero");
    if (centre === "ship") writer.unsigned(0);
    else if (typeof centre === "bigint") writer.unsigned(1).unsigned(BigInt.asUintN(64, centre));
    else writer.unsigned(2).signed(inside(centre.xMm)).signed(inside(centre.yMm));
    writer.signed(clamp(Math.round(rangeM * 1000), 1, Number(POSITION_MM_MAX)));
  }
  return writer.finish();
}

export function encodeAudit() {
  return new Writer().unsigned(2).finish();
}

/** @param {number} count */
export function encodeViewBodies(count) {
  demand(Number.isInteger(count) && count >= 0, "a count of bodies must be a whole number");
  return new Writer().unsigned(3).unsigned(Math.min(count, 0xffff)).finish();
}

export function encodePing() {
  return new Writer().unsigned(4).finish();
}

/** @param {string} token */
export function encodeOperator(token) {
  checkToken(token);
  return new Writer().unsigned(5).text(token).finish();
}

/** @param {Report} report */
export function encodeReport({ receipt, inputNumber, inputs }) {
  const writer = new Writer().unsigned(receipt.sights).unsigned(receipt.update).unsigned(receipt.missed);
  writer.unsigned(inputNumber).unsigned(inputs.length);
  for (const { tick, lagTicks, helm, own } of inputs) {
    writer.unsigned(tick).unsigned(lagTicks).byte(helm.forward).byte(helm.left).byte(helm.turn).bytes(own);
  }
  return writer.finish();
}

/**
 * A message with its length before it, for the stream.
 *
 * @param {Uint8Array} message
 */
export function framed(message) {
  const frame = new Uint8Array(4 + message.length);
  new DataView(frame.buffer).setUint32(0, message.length, true);
  frame.set(message, 4);
  return frame;
}
