// What the page keeps over a reload, and what its address has handed it.

/** @typedef {"name" | "token" | "operator" | "key" | "spectate" | "help" | "goals"} Item */

const SPARE_NAME = "stigma-name";

/** @type {Map<Item, string>} */
const items = new Map();

/**
 * A browser may refuse storage, and then nothing outlives the page.
 *
 * @param {() => void} use
 */
function withStorage(use) {
  try {
    use();
  } catch {
    // `items` still has it.
  }
}

/** @param {Item} item */
export function recall(item) {
  if (!items.has(item)) withStorage(() => items.set(item, sessionStorage.getItem(`stigma-${item}`) ?? ""));
  return items.get(item) ?? "";
}

/**
 * @param {Item} item
 * @param {string} value
 */
export function remember(item, value) {
  items.set(item, value);
  if (item !== "name") withStorage(() => sessionStorage.setItem(`stigma-${item}`, value));
}

/**
 * A name is stored only while no page has it: for its own tab, and as a spare for the next new one. So a reload keeps
 * its name, and no two tabs have the same.
 */
export function takeStoredName() {
  withStorage(() => {
    const spare = localStorage.getItem(SPARE_NAME) ?? "";
    const name = recall("name") || spare;
    items.set("name", name);
    sessionStorage.removeItem("stigma-name");
    if (name === spare) localStorage.removeItem(SPARE_NAME);
  });
}

export function storeName() {
  withStorage(() => {
    sessionStorage.setItem("stigma-name", recall("name"));
    localStorage.setItem(SPARE_NAME, recall("name"));
  });
}

/** Takes `#name=`, `#token=`, `#operator=` and `#spectate` out of the address, which might be shared. Gives which it had. */
export function takeFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const found = /** @type {Item[]} */ (["name", "token", "operator", "spectate"]).filter((item) => given.has(item));
  for (const item of found) remember(item, item === "spectate" ? "yes" : (given.get(item) ?? ""));
  // A token is for playing, so it ends an earlier wish to watch.
  if (given.has("token") && !given.has("spectate")) remember("spectate", "");
  if (found.length > 0) history.replaceState(null, "", location.pathname + location.search);
  return found;
}
