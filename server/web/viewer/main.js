// The page's start: it joins, binds the keys and buttons, and draws for ever.

import { DevBar } from "./dev.js";
import { byId, find } from "./dom.js";
import { Link } from "./link.js";
import { takeFromAddress } from "./memory.js";
import { bindTouch } from "./touch.js";
import { MODES, OPTIONS, Viewer } from "./viewer.js";

const KEY_ZOOM = 1.6;

const given = takeFromAddress();
const viewer = new Viewer(() => {
  link.handleReturn();
  dev.handleReturn();
});
const link = new Link((client) => {
  if (viewer.stay) dev.handleReturn();
  viewer.start(client);
});
const dev = new DevBar();
const { keys } = viewer.hands;

/** @param {import("./viewer.js").Mode} mode */
function setMode(mode) {
  viewer.setMode(mode);
  if (mode === "play" && link.client?.isSpectator) link.play();
}

/** @type {Record<string, () => void>} By the key's place, as the keys that fly the ship are. */
const ACTIONS = {
  Digit1: () => setMode("play"),
  Digit2: () => setMode("watch"),
  Digit3: () => setMode("inspect"),
  Digit0: () => viewer.showAll(),
  KeyC: () => viewer.showHome(),
  KeyT: () => viewer.chooseNext(),
  KeyF: () => viewer.stay?.pilot.act(viewer.stay.scene),
  KeyR: () => viewer.stay?.pilot.rope(),
  Escape: () => viewer.dropTarget(),
  KeyP: () => dev.togglePause(),
  Period: () => dev.step(),
  KeyG: () => viewer.toggle("goals"),
  KeyO: () => viewer.toggle("orbits"),
  KeyN: () => viewer.toggle("names"),
  KeyV: () => viewer.toggle("second"),
  KeyH: () => viewer.toggle("help"),
};
/** @type {Record<string, number>} By the character, since layouts put these anywhere. */
const ZOOMS = { "+": KEY_ZOOM, "=": KEY_ZOOM, "-": 1 / KEY_ZOOM };

/** @param {string} code */
function press(code) {
  ACTIONS[code]?.();
  keys.add(code);
  viewer.fly();
}

/** @param {string} code */
function release(code) {
  keys.delete(code);
  viewer.fly();
}

addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "checkbox";
  if (isTyping || find("question", HTMLDialogElement).open || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.code === "Space" && viewer.mode === "play" && link.client) event.preventDefault();
  const zoom = ZOOMS[event.key];
  if (zoom) viewer.zoom(zoom);
  else if (event.repeat && event.code !== "Period") keys.add(event.code);
  else press(event.code);
});
addEventListener("keyup", (event) => release(event.code));
bindTouch(viewer.hands, { press, release });
// A key that is let go in another window is never heard of here.
addEventListener("blur", () => {
  keys.clear();
  viewer.first.buttons = 0;
  viewer.fly();
});
addEventListener("hashchange", () => {
  const given = takeFromAddress();
  if (given.includes("operator")) viewer.setMode("inspect");
  if (given.some((item) => item !== "operator")) link.join();
});

for (const mode of MODES) byId(`mode-${mode}`).addEventListener("click", () => setMode(mode));
for (const option of OPTIONS) {
  for (const id of [`show-${option}`, `close-${option}`]) {
    document.getElementById(id)?.addEventListener("click", () => viewer.toggle(option));
  }
}
byId("panes").addEventListener("pointerdown", () => viewer.shows.menu && viewer.toggle("menu"));

/** @param {number} nowMs */
function loop(nowMs) {
  requestAnimationFrame(loop);
  link.check();
  dev.poll();
  viewer.frame(nowMs);
}

if (given.includes("operator")) viewer.setMode("inspect");
// For the browser's console.
Object.assign(globalThis, { viewer });
link.join();
requestAnimationFrame(loop);
