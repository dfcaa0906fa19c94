// The page's start: it joins, binds the keys and buttons, and draws for ever.

import { byId } from "./dom.js";
import { Link } from "./link.js";
import { takeFromAddress } from "./memory.js";
import { MODES, Viewer } from "./viewer.js";

const KEY_ZOOM = 1.6;

const given = takeFromAddress();
const viewer = new Viewer();
const link = new Link((client) => viewer.start(client));

/** @type {Record<string, () => void>} By the key's place, as the keys that fly the ship are. */
const ACTIONS = {
  Digit1: () => viewer.setMode("play"),
  Digit2: () => viewer.setMode("watch"),
  Digit3: () => viewer.setMode("inspect"),
  Digit0: () => viewer.showAll(),
  KeyC: () => viewer.showShip(),
  KeyT: () => viewer.chooseNext(),
  KeyF: () => viewer.stay?.pilot.act(viewer.stay.scene),
  KeyO: () => viewer.toggle("orbits"),
  KeyN: () => viewer.toggle("names"),
  KeyV: () => viewer.toggle("second"),
  KeyH: () => viewer.toggle("help"),
};
/** @type {Record<string, number>} By the character, since layouts put these anywhere. */
const ZOOMS = { "+": KEY_ZOOM, "=": KEY_ZOOM, "-": 1 / KEY_ZOOM };

addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "checkbox";
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.code === "Space" && viewer.mode === "play" && link.client) event.preventDefault();
  const zoom = ZOOMS[event.key];
  if (zoom) viewer.zoom(zoom);
  else if (!event.repeat) ACTIONS[event.code]?.();
  viewer.keys.add(event.code);
  viewer.fly();
});
addEventListener("keyup", (event) => {
  viewer.keys.delete(event.code);
  viewer.fly();
});
// A key that is let go in another window is never heard of here.
addEventListener("blur", () => {
  viewer.keys.clear();
  viewer.first.buttons = 0;
  viewer.fly();
});
addEventListener("hashchange", () => {
  const given = takeFromAddress();
  if (given.includes("operator")) viewer.setMode("inspect");
  if (given.some((item) => item !== "operator")) link.join();
});

for (const mode of MODES) byId(`mode-${mode}`).addEventListener("click", () => viewer.setMode(mode));
for (const option of /** @type {const} */ (["orbits", "names", "second", "help"])) {
  byId(`show-${option}`).addEventListener("click", () => viewer.toggle(option));
}

/** @param {number} nowMs */
function loop(nowMs) {
  requestAnimationFrame(loop);
  link.check();
  viewer.frame(nowMs);
}

if (given.includes("operator")) viewer.setMode("inspect");
// For the browser's console.
Object.assign(globalThis, { viewer });
link.join();
requestAnimationFrame(loop);
