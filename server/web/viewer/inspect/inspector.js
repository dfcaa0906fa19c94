// Asking the server what its engine is doing.

import { request } from "../api.js";
import { byId, find, onSubmit, setText } from "../dom.js";
import { recall, remember } from "../memory.js";
import { Chart } from "./chart.js";
import { showLegend } from "./legend.js";
import { drawBoxes, drawContacts, drawHappenings, drawZones } from "./overlay.js";
import { logZones, showBody, showCounts } from "./readout.js";

/** @import { Lens } from "../draw/lens.js" */
/** @import { Pane } from "../pane.js" */
/** @import { Scene } from "../scene.js" */
/** @import { Findings, Happening } from "./findings.js" */

const HAPPENINGS_MAX = 300;
const RETRY_MS = 1000;

export class Inspector {
  /** @type {Findings | null} */
  findings = null;
  /** @type {Happening[]} */
  happenings = [];
  #chart = new Chart();
  #isAsking = false;
  #quietUntilMs = 0;

  constructor() {
    showLegend();
    onSubmit("operator-form", () => {
      const input = find("operator-token", HTMLInputElement);
      remember("operator", input.value.trim());
      [input.value, this.#quietUntilMs] = ["", 0];
    });
  }

  /** A new stay may be in another universe, whose ticks start again. */
  forget() {
    [this.findings, this.happenings, this.#chart] = [null, [], new Chart()];
    byId("zone-log").replaceChildren();
  }

  /**
   * Asks about what a pane shows, unless an answer is on its way.
   *
   * @param {Scene} scene
   * @param {Pane} pane
   */
  async poll(scene, { camera, lens }) {
    const token = recall("operator");
    byId("operator-form").hidden = token !== "";
    byId("findings").hidden = !token || !this.findings;
    if (!token || this.#isAsking || performance.now() < this.#quietUntilMs) return;

    // A point would be kilometres behind by the time that the question arrived.
    const around = camera.nearest(scene);
    const from = around ? around.place : camera.centre;
    const rangeM = lens.radiusPx / lens.scale + camera.distanceM(from);
    const where = around ? { around: around.id } : { x_mm: from.xMm, y_mm: from.yMm };
    const query = { ...where, range_m: rangeM, body: camera.followed(scene)?.id, since: this.findings?.tick };
    const search = new URLSearchParams();
    for (const [key, value] of Object.entries(query)) if (value !== undefined) search.set(key, String(value));

    this.#isAsking = true;
    try {
      const response = await request(`api/operator/inspect?${search}`, token);
      if (response.status === 401) remember("operator", "");
      if (response.status === 404)
        throw new Error("This server answers operators on its private listener: open the page there.");
      if (!response.ok) throw new Error(`The server says: ${await response.text()}`);
      this.#take(await response.json());
      setText("inspector-error", "");
    } catch (error) {
      setText(
        "inspector-error",
        error instanceof Error && error.name === "Error" ? error.message : "The server does not answer.",
      );
      [this.findings, this.#quietUntilMs] = [null, performance.now() + RETRY_MS];
    }
    this.#isAsking = false;
  }

  /** @param {Findings} findings */
  #take(findings) {
    this.findings = findings;
    this.happenings = [...this.happenings, ...findings.happenings].slice(-HAPPENINGS_MAX);
    this.#chart.add(findings);
    showCounts(findings);
    logZones(findings.happenings);
    showBody(findings.body);
  }

  /**
   * @param {Lens} lens
   * @param {Scene} scene
   */
  draw(lens, scene) {
    const { findings } = this;
    if (!findings) return;
    const shows = (/** @type {string} */ layer) => find(`layer-${layer}`, HTMLInputElement).checked;
    const ageS = scene.nowS - findings.tick / findings.tick_rate;
    if (shows("boxes")) drawBoxes(lens, findings, ageS);
    if (shows("zones")) drawZones(lens, findings.zones, ageS);
    if (shows("contacts")) drawContacts(lens, findings.zones, ageS);
    const happenings = this.happenings.filter(({ type }) => shows(type === "impact" ? "contacts" : "zones"));
    drawHappenings(lens, happenings, scene.nowS, findings.tick_rate);
  }
}
