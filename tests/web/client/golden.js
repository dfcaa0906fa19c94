// The bytes and motions that the Rust client is tested against.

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
