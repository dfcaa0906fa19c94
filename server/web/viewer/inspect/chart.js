// Tick time by phase, and by the game's hooks and systems.

import { DIM, FONT } from "../draw/palette.js";
import { byId, contextOf, find, fit, make, setText } from "../dom.js";
import { roundDown } from "../units.js";

/** @import { Findings } from "./findings.js" */

const TICKS_MAX = 300;
const COLOURS = [
  "#8798b3",
  "#5b8cff",
  "#6fe3ff",
  "#6ff0b0",
  "#d7f06f",
  "#ffb866",
  "#ff6b6b",
  "#d59bff",
  "#ff9bd0",
  "#dbe6f5",
  "#b08a5a",
];

/** @param {number[]} values */
function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

export class Chart {
  /** @type {number[][]} */
  #ticksMs = [];

  /** @param {Findings} findings */
  add({ phases, ticks_ms, tick_rate, hook_ms, system_ms }) {
    const ticksMs = (this.#ticksMs = [...this.#ticksMs, ...ticks_ms].slice(-TICKS_MAX));
    if (ticksMs.length === 0) return;
    const colourOf = (/** @type {number} */ phase) => COLOURS[phase % COLOURS.length] ?? DIM;
    const totalsMs = ticksMs.map(sum).sort((a, b) => a - b);
    const [meanMs, worstMs] = [sum(totalsMs) / totalsMs.length, totalsMs.at(-1) ?? 0];
    setText(
      "tick-summary",
      `mean ${meanMs.toFixed(2)}, worst ${worstMs.toFixed(1)} of ${(1000 / tick_rate).toFixed(1)} ms`,
    );
    const rows = phases.map((name, phase) => {
      const row = make("li", name, make("b", (sum(ticksMs.map((it) => it[phase] ?? 0)) / ticksMs.length).toFixed(3)));
      row.style.setProperty("--colour", colourOf(phase));
      return row;
    });
    byId("phases").replaceChildren(...rows);
    const rowsOf = (/** @type {string} */ prefix, /** @type {Record<string, number>} */ timesMs) =>
      Object.entries(timesMs).map(([name, ms]) => make("li", prefix + name, make("b", ms.toFixed(3))));
    byId("game-times").replaceChildren(...rowsOf("", hook_ms), ...rowsOf("system ", system_ms));

    const canvas = find("chart", HTMLCanvasElement);
    const [density, context] = [fit(canvas), contextOf(canvas)];
    const { width, height } = canvas;
    // One slow tick must not flatten the rest, so it runs off the top.
    const lineMs = roundDown(Math.max(totalsMs[Math.floor(0.95 * totalsMs.length)] ?? 0, 0.01) * 2);
    const [pxPerMs, columnPx] = [height / (1.3 * lineMs), width / TICKS_MAX];
    context.clearRect(0, 0, width, height);
    ticksMs.forEach((phasesMs, at) => {
      let y = height;
      phasesMs.forEach((ms, phase) => {
        context.fillStyle = colourOf(phase);
        context.fillRect(width - (ticksMs.length - at) * columnPx, (y -= ms * pxPerMs), columnPx, ms * pxPerMs);
      });
    });
    Object.assign(context, { fillStyle: DIM, font: `${10 * density}px ${FONT}` });
    context.fillRect(0, Math.round(height - lineMs * pxPerMs), width, 1);
    context.clearRect(0, 0, context.measureText(`${lineMs} ms `).width, height - lineMs * pxPerMs - 1);
    context.fillText(`${lineMs} ms`, 0, height - lineMs * pxPerMs - 4 * density);
  }
}
