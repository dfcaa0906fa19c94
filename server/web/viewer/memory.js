// What the page keeps over a reload, and what its address has handed it.

/** @typedef {"name" | "token" | "operator" | "key"} Item */

/** @type {Map<Item, string>} */
const items = new Map();

/**
 * Only the name outlives the tab. A browser may refuse storage, and then nothing does.
 *
 * @param {Item} item
 * @param {(storage: Storage, key: string) => void} use
 */
function withStorage(item, use) {
  try {
    use(item === "name" ? localStorage : sessionStorage, `stigma-${item}`);
  } catch {
    // `items` still has it.
  }
}

/** @param {Item} item */
export function recall(item) {
  if (!items.has(item)) withStorage(item, (storage, key) => items.set(item, storage.getItem(key) ?? ""));
  return items.get(item) ?? "";
}

/**
 * @param {Item} item
 * @param {string} value
 */
export function remember(item, value) {
  items.set(item, value);
  withStorage(item, (storage, key) => storage.setItem(key, value));
}

/**
 * The headers of a request that has the operator's token. A header cannot hold every character, and no token has
 * the others.
 *
 * @param {string} token
 */
export function bearing(token) {
  return { authorization: `Bearer ${token.replace(/[^ -~]/g, "?")}` };
}

/** Takes `#name=`, `#token=` and `#operator=` out of the address, which might be shared. Gives which it had. */
export function takeFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const found = /** @type {Item[]} */ (["name", "token", "operator"]).filter((item) => given.has(item));
  for (const item of found) remember(item, given.get(item) ?? "");
  if (found.length > 0) history.replaceState(null, "", location.pathname + location.search);
  return found;
}
