import assert from "node:assert/strict";
import { test } from "node:test";

import { Schema } from "../../../server/web/client/schema.js";
import { bytes, golden } from "./golden.js";

const schema = new Schema(golden.schema);
const { message } = golden.schema;
const sale = { Sell: { ore: { ice: { start: 0.5, end: 2 } }, tonnes: { start: 1, end: 70_000 } } };
const hold = {
  small: [255, -2, true, "€"],
  wide: [-300, 65_535, -(2n ** 63n), 2n ** 100n, 1.5],
  owner: 2n ** 53n + 1n,
  at: [1, -2],
  goods: new Map([["é", [{ Both: ["Wait", sale] }]]]),
  nothing: null,
};

test("a value of every kind has the bytes that Rust gives it", () => {
  assert.deepEqual(schema.decode(message, bytes(golden.values.hold)), hold);
  assert.deepEqual(schema.encode(message, hold), bytes(golden.values.hold));
  const loose = { ...hold, goods: Object.fromEntries(hold.goods), nothing: undefined };
  assert.deepEqual(schema.encode(message, loose), bytes(golden.values.hold));
  assert.deepEqual(schema.encode("opaque", schema.decode("opaque", bytes("0102"))), bytes("0102"));
});

test("a value that does not fit says where", () => {
  for (const [change, complaint] of [
    [{ small: [256, 0, true, "a"] }, "the value.small[0] must be a whole number that fits u8"],
    [{ small: [0, 0, 1, "a"] }, "the value.small[2] must be true or false"],
    [{ owner: 2 ** 53 }, "the value.owner must be a whole number that fits u64"],
    [{ at: [1, NaN] }, "the value.at[1] must be a finite number"],
    [{ at: undefined }, "the value.at must be an array of 2"],
    [{ goods: { ore: ["Buy"] } }, "the value.goods[ore][0] must be one of Both, Wait, Sell"],
    [{ goods: { ore: ["Sell"] } }, "the value.goods[ore][0].Sell must be an object"],
    [{ onwer: 1 }, "the value must be only small, wide, owner, at, goods, nothing"],
  ]) {
    assert.throws(() => schema.encode(message, { ...hold, ...change }), new TypeError(complaint));
  }
});

test("endless values are refused both ways", () => {
  const order = { named: "Order" };
  assert.throws(() => schema.decode(order, new Uint8Array(60_000)), /too deep/);
  assert.throws(() => schema.decode({ list: "unit" }, bytes("fdffffffffffff0f00")), /too large/);
  assert.throws(() => new Schema({ types: { A: { named: "A" } } }).decode({ named: "A" }, bytes("")), /lacks a type/);
  const circle = { Both: ["Wait"] };
  circle.Both.push(circle);
  assert.throws(() => schema.encode(order, circle), /less deeply/);
});
