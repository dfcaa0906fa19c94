// The bytes and motions that the Rust client is tested against.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

export const golden = JSON.parse(readFileSync(new URL("../../../protocol/tests/golden.json", import.meta.url)));

export function bytes(hex) {
  return new Uint8Array(Buffer.from(hex.replaceAll(" ", ""), "hex"));
}

export function motion(text) {
  const [x, y, vx, vy, angle, spin] = text.split(" ");
  return { xMm: BigInt(x), yMm: BigInt(y), vxMmS: +vx, vyMmS: +vy, angle: BigInt(angle), spinRadS: +spin };
}

/** A seeded source of whole numbers below a bound. */
export function dice(seed) {
  return (bound) => (seed = (seed * 48271) % 2147483647) % bound;
}

export function near(value, expected, error) {
  assert.ok(Math.abs(value - expected) <= error, `${value}, not ${expected}`);
}

/** JavaScript's sines and cosines may differ from the server's in the last place, and that may round another way. */
export function assertNearMotion(found, wanted) {
  const off = (key) => Math.abs(Number(found[key] - wanted[key]));
  const turns = Math.abs(Number(BigInt.asIntN(64, found.angle - wanted.angle))) / 2 ** 64;
  const isNear =
    ["xMm", "yMm", "vxMmS", "vyMmS"].every((key) => off(key) <= 2) && off("spinRadS") < 1e-6 && turns < 1e-6;
  assert.ok(isNear, `${Object.values(found)} is not ${Object.values(wanted)}`);
}
