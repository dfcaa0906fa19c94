// The controls of `serve --dev`: the scenario's mistake, and pausing, stepping, speed and restarting.

import { request } from "./api.js";
import { byId, find, setText } from "./dom.js";
import { recall } from "./memory.js";

/**
 * @typedef {object} DevStatus
 * @property {string | null} scenario
 * @property {string | null} mistake
 * @property {boolean} is_paused
 * @property {number} speed
 * @property {number} tick
 */

/** @typedef {{ is_paused?: boolean, speed?: number, steps?: number, restart?: boolean }} DevOrder */

const ASK_GAP_MS = 250;
const RETRY_MS = 2000;

export class DevBar {
  isOn = "isDev" in document.body.dataset;
  #isPaused = false;
  #dueMs = 0;
  /** Requests go one at a time, so that an old answer never shows over a new one. */
  #queue = Promise.resolve();
  /** @type {string | null} The token that the server has refused, where "" is none. */
  #vainToken = null;

  constructor() {
    const speed = find("dev-speed", HTMLSelectElement);
    byId("dev-pause").addEventListener("click", () => this.togglePause());
    byId("dev-step").addEventListener("click", () => this.step());
    byId("dev-restart").addEventListener("click", () => this.#ask(() => ({ restart: true })));
    speed.addEventListener("change", () => {
      const order = { speed: Number(speed.value) };
      this.#ask(() => order);
      // Otherwise the keys that fly the ship would go on choosing.
      speed.blur();
    });
  }

  /** Call it on each new connection. The server may have been started again, with or without `--dev`. */
  async handleReturn() {
    try {
      // The page says which, where asking `api/dev` would have the browser log an error.
      const response = await request("viewer");
      if (!response.ok) return;
      this.isOn = (await response.text()).includes("data-is-dev");
      [this.#vainToken, this.#dueMs] = [null, 0];
      if (!this.isOn) byId("dev").hidden = true;
    } catch {
      // It has gone again, and another connection will follow.
    }
  }

  togglePause() {
    this.#ask(() => ({ is_paused: !this.#isPaused }));
  }

  step() {
    this.#ask(() => ({ steps: 1 }));
  }

  poll() {
    if (performance.now() < this.#dueMs || recall("operator") === this.#vainToken) return;
    this.#dueMs = Infinity;
    this.#ask(() => null);
  }

  /** @param {() => DevOrder | null} order It is made when its turn comes. With none, the status is only read. */
  #ask(order) {
    if (this.isOn) this.#queue = this.#queue.then(() => this.#exchange(order()));
  }

  /** @param {DevOrder | null} order */
  async #exchange(order) {
    const token = recall("operator");
    try {
      const response = await request("api/dev", token, order);
      // The controls are for the developer's own machine and for operators. Anyone else just plays.
      const isRefused = response.status === 401 || response.status === 404;
      this.#vainToken = isRefused ? token : null;
      if (!isRefused) this.#show(await response.json());
      byId("dev").hidden = isRefused;
      this.#dueMs = performance.now() + ASK_GAP_MS;
    } catch {
      this.#dueMs = performance.now() + RETRY_MS;
    }
  }

  /** @param {DevStatus} status */
  #show({ scenario, mistake, is_paused, speed, tick }) {
    this.#isPaused = is_paused;
    setText("dev-scenario", scenario?.split(/[\\/]/).at(-1) ?? "the game's own scenario");
    setText("dev-tick", tick.toLocaleString("en"));
    setText("dev-pause-word", is_paused ? "Resume" : "Pause");
    setText("dev-mistake-text", mistake ?? "");
    byId("dev-mistake").hidden = !mistake;
    const choice = find("dev-speed", HTMLSelectElement);
    if (![...choice.options].some(({ value }) => Number(value) === speed))
      choice.add(new Option(`${speed}×`, `${speed}`));
    if (document.activeElement !== choice) choice.value = String(speed);
  }
}
