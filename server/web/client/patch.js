// A component's new bytes, from its old ones.

import { broken } from "./error.js";

/** @typedef {{ kept: number, removed: number, bytes: Uint8Array }} Splice */

export const VALUE_BYTES_MAX = 8 << 20;

/**
 * @param {Uint8Array} old
 * @param {Splice[]} splices
 */
export function patched(old, splices) {
  const covered = splices.reduce((sum, { kept, removed }) => sum + kept + removed, 0);
  if (covered > old.length) broken("a patch reaches past the end of its component");
  const total = splices.reduce((sum, { removed, bytes }) => sum + bytes.length - removed, old.length);
  if (total > VALUE_BYTES_MAX) broken("a component is over 8 MiB");
  const value = new Uint8Array(total);
  let [from, to] = [0, 0];
  for (const { kept, removed, bytes } of splices) {
    value.set(old.subarray(from, from + kept), to);
    value.set(bytes, to + kept);
    from += kept + removed;
    to += kept + bytes.length;
  }
  value.set(old.subarray(from), to);
  return value;
}
