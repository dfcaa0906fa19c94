// Elements. Whatever a player or a server has written goes in as text, and never as markup.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
export function find(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new TypeError(`the page has no ${kind.name} #${id}`);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return find(id, HTMLElement);
}

/**
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  const element = byId(id);
  if (element.textContent !== text) element.textContent = text;
}

/**
 * @param {keyof HTMLElementTagNameMap} tag
 * @param {...(string | Node)} children
 */
export function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/**
 * @param {string} id
 * @param {() => void} handle
 */
export function onSubmit(id, handle) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    // Otherwise the keys that fly the ship would go on typing.
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    handle();
  });
}

/**
 * Asks before something is given up.
 *
 * @param {string} title
 * @param {string} text
 * @param {string} yes
 * @returns {Promise<boolean>}
 */
export function ask(title, text, yes) {
  const dialog = find("question", HTMLDialogElement);
  setText("question-title", title);
  setText("question-text", text);
  setText("question-yes", yes);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/**
 * Keeps the browser from reading gestures of its own into what is done on an element. A long press would open a menu.
 * Chromium takes a flick for a fling even under `touch-action: none`, and spends the next tap on stopping that.
 *
 * @param {HTMLElement} element
 */
export function claimGestures(element) {
  for (const type of ["contextmenu", "touchmove"]) {
    element.addEventListener(type, (event) => event.preventDefault(), { passive: false });
  }
}

/** @param {HTMLCanvasElement} canvas */
export function contextOf(canvas, alpha = true) {
  const context = canvas.getContext("2d", { alpha });
  if (!context) throw new TypeError("this browser cannot draw on a canvas");
  return context;
}

/**
 * A square canvas off the page.
 *
 * @param {number} sizePx
 * @param {(context: CanvasRenderingContext2D) => void} paint
 */
export function sprite(sizePx, paint) {
  const canvas = document.createElement("canvas");
  canvas.width = canvas.height = sizePx;
  paint(contextOf(canvas));
  return canvas;
}

/**
 * Gives a canvas one pixel for each of the screen's, and says how many of those make a CSS pixel.
 *
 * @param {HTMLCanvasElement} canvas
 */
export function fit(canvas) {
  // Past 2, the cost of filling grows and little else does.
  const density = Math.min(devicePixelRatio, 2);
  const [width, height] = [Math.round(canvas.clientWidth * density), Math.round(canvas.clientHeight * density)];
  if (canvas.width !== width || canvas.height !== height) [canvas.width, canvas.height] = [width, height];
  return density;
}
