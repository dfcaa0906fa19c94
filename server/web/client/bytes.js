// The wire's primitives: bincode 2's standard encoding.

import { broken } from "./error.js";

/** The bytes that follow each marker of a long integer. */
const WIDTHS = [2, 4, 8, 16];
const FIRST_MARKER = 251;

const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const encoder = new TextEncoder();

/** @param {bigint} folded */
export function unzigzag(folded) {
  return (folded >> 1n) ^ -(folded & 1n);
}

/** Takes values from the front of a message. Whatever the bytes, it throws only a `StigmaError`. */
export class Reader {
  #bytes;
  #view;
  #at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  }

  /**
   * Reads a value that must fill `bytes` exactly.
   *
   * @template T
   * @param {Uint8Array} bytes
   * @param {(reader: Reader) => T} read
   * @returns {T}
   */
  static whole(bytes, read) {
    const reader = new Reader(bytes);
    const value = read(reader);
    return reader.#at === bytes.length ? value : broken("there are bytes after a message's end");
  }

  /** @param {number} count */
  #skip(count) {
    if (count > this.#bytes.length - this.#at) broken("a message ends too soon");
    this.#at += count;
    return this.#at - count;
  }

  byte() {
    return this.#view.getUint8(this.#skip(1));
  }

  signedByte() {
    return this.#view.getInt8(this.#skip(1));
  }

  bool() {
    const byte = this.byte();
    return byte <= 1 ? byte === 1 : broken("a flag is neither 0 nor 1");
  }

  /** @param {number} width The bytes of a little-endian integer. */
  fixed(width) {
    const start = this.#skip(width);
    let value = 0n;
    for (let at = start + width - 1; at >= start; at--) value = (value << 8n) | BigInt(this.#view.getUint8(at));
    return value;
  }

  bigUnsigned(bits = 64) {
    const first = this.byte();
    if (first < FIRST_MARKER) return BigInt(first);
    const width = WIDTHS[first - FIRST_MARKER] ?? Infinity;
    return 8 * width <= bits ? this.fixed(width) : broken("a number is too wide for its type");
  }

  bigSigned(bits = 64) {
    return unzigzag(this.bigUnsigned(bits));
  }

  /** A count, a tick or the like, which never comes near 2^53. */
  unsigned(bits = 64) {
    return safe(this.bigUnsigned(bits));
  }

  signed(bits = 64) {
    return safe(this.bigSigned(bits));
  }

  f32() {
    return this.#view.getFloat32(this.#skip(4), true);
  }

  f64() {
    return this.#view.getFloat64(this.#skip(8), true);
  }

  finite() {
    const value = this.f64();
    return Number.isFinite(value) ? value : broken("a number is not finite");
  }

  /** A copy, so that what is kept does not hold on to a whole message. */
  bytes(count = this.unsigned()) {
    return this.#bytes.slice(this.#skip(count), this.#at);
  }

  text() {
    return decodeText(this.bytes());
  }

  /**
   * @template T
   * @param {() => T} read
   */
  option(read) {
    return this.bool() ? read() : null;
  }

  /**
   * @template T
   * @param {() => T} read It must take a byte or count its calls, or a false length could exhaust memory.
   */
  list(read) {
    /** @type {T[]} */
    const items = [];
    for (let left = this.unsigned(); left > 0; left--) items.push(read());
    return items;
  }
}

/** @param {Uint8Array} bytes */
export function decodeText(bytes) {
  try {
    return decoder.decode(bytes);
  } catch {
    return broken("a text is not UTF-8");
  }
}

/** @param {string} text */
export function encodeText(text) {
  return encoder.encode(text);
}

/** @param {bigint} value */
function safe(value) {
  const number = Number(value);
  return Number.isSafeInteger(number) ? number : broken("a count is too large");
}

/** Builds a message. */
export class Writer {
  /** @type {number[]} */
  #bytes = [];

  /** @param {number} value */
  byte(value) {
    this.#bytes.push(value & 0xff);
    return this;
  }

  /** @param {boolean} value */
  bool(value) {
    return this.byte(Number(value));
  }

  /** @param {number | bigint} value */
  unsigned(value) {
    if (value < FIRST_MARKER) return this.byte(Number(value));
    const big = BigInt(value);
    const width = WIDTHS.find((width) => big >> BigInt(8 * width) === 0n) ?? 16;
    this.byte(FIRST_MARKER + WIDTHS.indexOf(width));
    for (let at = 0; at < width; at++) this.byte(Number((big >> BigInt(8 * at)) & 0xffn));
    return this;
  }

  /** @param {number | bigint} value */
  signed(value) {
    const big = BigInt(value);
    return this.unsigned(big < 0n ? ~(big << 1n) : big << 1n);
  }

  /**
   * @param {number} value
   * @param {4 | 8} width
   */
  float(value, width) {
    const view = new DataView(new ArrayBuffer(width));
    if (width === 4) view.setFloat32(0, value, true);
    else view.setFloat64(0, value, true);
    return this.raw(new Uint8Array(view.buffer));
  }

  /** @param {Uint8Array} bytes */
  raw(bytes) {
    for (const byte of bytes) this.#bytes.push(byte);
    return this;
  }

  /** @param {Uint8Array} bytes */
  bytes(bytes) {
    return this.unsigned(bytes.length).raw(bytes);
  }

  /** @param {string} text */
  text(text) {
    return this.bytes(encodeText(text));
  }

  finish() {
    return Uint8Array.from(this.#bytes);
  }
}

/**
 * @param {Uint8Array} a
 * @param {Uint8Array | undefined} b
 */
export function areEqual(a, b) {
  return a.length === b?.length && a.every((byte, at) => byte === b[at]);
}
