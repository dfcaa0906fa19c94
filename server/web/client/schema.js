// A game's own types, read and written by the description that its server exports.

import { Reader, Writer, decodeText, encodeText } from "./bytes.js";
import { broken } from "./error.js";

/** @import { Label } from "./decode.js" */

/**
 * A primitive is its name, such as `"u32"`, `"text"` or `"unit"`. `"opaque"` is a whole value that the
 * server could not describe.
 *
 * @typedef {string
 *   | { named: string }
 *   | { option: Type }
 *   | { list: Type }
 *   | { map: [Type, Type] }
 *   | { tuple: Type[] }
 *   | { struct: [string, Type][] }
 *   | { enum: [string, Type][] }} Type
 */

/**
 * What `/api/schema` gives.
 *
 * @typedef {object} Description
 * @property {Label} game
 * @property {Type} input
 * @property {Type} message
 * @property {Type} notice
 * @property {(Label & { type: Type })[]} components
 * @property {Record<string, Type>} types
 */

/** The server's limit of 128 levels, each of which may pass through a name. */
const DEPTH_MAX = 256;
/** Values that take no bytes could otherwise go on for ever. */
const VALUES_MAX = 1 << 20;
const INTEGER = /^([ui])(8|16|32|64|128)$/;

/** A game's inputs, messages, notices and components, to bytes and back. */
export class Schema {
  /** @param {Description} description */
  constructor(description) {
    this.description = description;
  }

  /**
   * What a type is, behind any names.
   *
   * @param {Type} type
   * @returns {Exclude<Type, { named: string }>}
   */
  resolve(type) {
    for (let depth = 0; typeof type !== "string" && "named" in type; depth++) {
      /** @type {Type | undefined} */
      const meant = this.description.types[type.named];
      type = meant !== undefined && depth < DEPTH_MAX ? meant : broken("its schema lacks a type");
    }
    return type;
  }

  /**
   * @param {Type} type
   * @param {Uint8Array} bytes
   * @returns {unknown}
   */
  decode(type, bytes) {
    if (type === "opaque") return bytes;
    let values = 0;
    /** @type {(reader: Reader, named: Type, depth: number) => unknown} */
    const read = (reader, named, depth) => {
      if (depth > DEPTH_MAX || ++values > VALUES_MAX) broken("a value is too large or too deep");
      const type = this.resolve(named);
      const inner = (/** @type {Type} */ item) => read(reader, item, depth + 1);
      if (typeof type === "string") return readPrimitive(reader, type);
      if ("option" in type) return reader.option(() => inner(type.option));
      if ("list" in type) return reader.list(() => inner(type.list));
      if ("map" in type) return new Map(reader.list(() => [inner(type.map[0]), inner(type.map[1])]));
      if ("tuple" in type) return type.tuple.map(inner);
      if ("struct" in type) return Object.fromEntries(type.struct.map(([name, item]) => [name, inner(item)]));
      const [name, fields] = type.enum[reader.unsigned(32)] ?? broken("a choice is not in its schema");
      return fields === "unit" ? name : { [name]: inner(fields) };
    };
    return Reader.whole(bytes, (reader) => read(reader, type, 0));
  }

  /**
   * Throws a `TypeError` that names the part of `value` that does not fit.
   *
   * @param {Type} type
   * @param {unknown} value
   */
  encode(type, value) {
    if (type === "opaque") return value instanceof Uint8Array ? value : unfit("the value", "a Uint8Array");
    const writer = new Writer();
    this.#write(writer, type, value, "the value", 0);
    return writer.finish();
  }

  /**
   * @param {Writer} writer
   * @param {Type} named
   * @param {unknown} value
   * @param {string} path
   * @param {number} depth
   */
  #write(writer, named, value, path, depth) {
    if (depth > DEPTH_MAX) unfit("the value", "nested less deeply");
    const type = this.resolve(named);
    /** @type {(type: Type, item: unknown, step: string) => void} */
    const inner = (type, item, step) => this.#write(writer, type, item, path + step, depth + 1);
    if (typeof type === "string") {
      writePrimitive(writer, type, value, path);
    } else if ("option" in type) {
      const isSome = value !== null && value !== undefined;
      writer.bool(isSome);
      if (isSome) inner(type.option, value, "");
    } else if ("list" in type) {
      const items = Array.isArray(value) || value instanceof Uint8Array ? [...value] : unfit(path, "an array");
      writer.unsigned(items.length);
      items.forEach((item, at) => inner(type.list, item, `[${at}]`));
    } else if ("map" in type) {
      const entries = value instanceof Map ? [...value] : Object.entries(fieldsOf(value, path));
      writer.unsigned(entries.length);
      for (const [key, item] of entries) {
        inner(type.map[0], key, "'s key");
        inner(type.map[1], item, `[${String(key)}]`);
      }
    } else if ("tuple" in type) {
      if (!Array.isArray(value) || value.length !== type.tuple.length) unfit(path, `an array of ${type.tuple.length}`);
      type.tuple.forEach((item, at) => inner(item, value[at], `[${at}]`));
    } else if ("struct" in type) {
      const fields = fieldsOf(value, path);
      const names = type.struct.map(([name]) => name);
      if (Object.keys(fields).some((name) => !names.includes(name))) unfit(path, `only ${names.join(", ")}`);
      for (const [name, item] of type.struct) inner(item, fields[name], `.${name}`);
    } else {
      const entries = typeof value === "string" ? [[value, null]] : Object.entries(fieldsOf(value, path));
      const [chosen, fields] = (entries.length === 1 && entries[0]) || [];
      const variant = type.enum.find(([name]) => name === chosen);
      if (!variant) unfit(path, `one of ${type.enum.map(([name]) => name).join(", ")}`);
      writer.unsigned(type.enum.indexOf(variant));
      inner(variant[1], fields, `.${chosen}`);
    }
  }
}

/**
 * @param {string} path
 * @param {string} wanted
 * @returns {never}
 */
function unfit(path, wanted) {
  throw new TypeError(`${path} must be ${wanted}`);
}

/**
 * @param {unknown} value
 * @param {string} path
 */
function fieldsOf(value, path) {
  if (typeof value !== "object" || value === null) unfit(path, "an object");
  return /** @type {Record<string, unknown>} */ (value);
}

/** @param {string} type */
function integerOf(type) {
  const [, sign, bits] = INTEGER.exec(type) ?? broken(`its schema has the unknown type ${type}`);
  return { isSigned: sign === "i", bits: Number(bits) };
}

/**
 * @param {Reader} reader
 * @param {string} type
 * @returns {unknown}
 */
function readPrimitive(reader, type) {
  switch (type) {
    case "unit":
      return null;
    case "bool":
    case "f32":
    case "f64":
    case "text":
    case "bytes":
      return reader[type]();
    case "char": {
      const first = reader.byte();
      // The leading ones of the first byte count the bytes.
      const more = Math.max(Math.clz32(~first << 24) - 1, 0);
      return decodeText(Uint8Array.of(first, ...reader.bytes(more)));
    }
  }
  const { isSigned, bits } = integerOf(type);
  if (bits === 8) return isSigned ? reader.signedByte() : reader.byte();
  const value = isSigned ? reader.bigSigned(bits) : reader.bigUnsigned(bits);
  return bits < 64 ? Number(value) : value;
}

/**
 * @param {Writer} writer
 * @param {string} type
 * @param {unknown} value
 * @param {string} path
 */
function writePrimitive(writer, type, value, path) {
  switch (type) {
    case "unit":
      return value === null || value === undefined ? writer : unfit(path, "null");
    case "bool":
      return writer.bool(typeof value === "boolean" ? value : unfit(path, "true or false"));
    case "f32":
    case "f64": {
      const number = typeof value !== "number" ? NaN : type === "f32" ? Math.fround(value) : value;
      return writer.float(Number.isFinite(number) ? number : unfit(path, "a finite number"), type === "f32" ? 4 : 8);
    }
    case "text":
      return writer.text(typeof value === "string" ? value : unfit(path, "a string"));
    case "bytes":
      return writer.bytes(value instanceof Uint8Array ? value : unfit(path, "a Uint8Array"));
    case "char":
      if (typeof value !== "string" || [...value].length !== 1) unfit(path, "one character");
      return writer.raw(encodeText(value));
  }
  const { isSigned, bits } = integerOf(type);
  const whole = Number.isSafeInteger(value) ? BigInt(Number(value)) : value;
  if (typeof whole !== "bigint" || (isSigned ? BigInt.asIntN(bits, whole) : BigInt.asUintN(bits, whole)) !== whole) {
    unfit(path, `a whole number that fits ${type}`);
  }
  return bits === 8 ? writer.byte(Number(whole)) : isSigned ? writer.signed(whole) : writer.unsigned(whole);
}
