// One stay on a server, as the page shows it: the panes, the modes, and each frame.

import { byId, find, setText } from "./dom.js";
import { drawBorders, drawHandoffs } from "./draw/borders.js";
import { drawBursts } from "./draw/bursts.js";
import { drawFlightAids } from "./draw/flight.js";
import { drawJoints } from "./draw/joints.js";
import { drawLabels } from "./draw/labels.js";
import { drawOrbits } from "./draw/orbits.js";
import { drawReticle, drawScale } from "./draw/marks.js";
import { drawDust, drawSky } from "./draw/sky.js";
import { cockpitScaleOf } from "./framing.js";
import { titleOf } from "./game.js";
import { showGauges, showNode, showNotices } from "./hud.js";
import { Inspector } from "./inspect/inspector.js";
import { relative } from "./maths.js";
import { Pane } from "./pane.js";
import { Pilot } from "./pilot.js";
import { Regions } from "./regions.js";
import { Scene } from "./scene.js";

/** @import { Body, Client } from "../client/index.js" */

/** @typedef {"play" | "watch" | "inspect"} Mode */
/** @typedef {"orbits" | "names" | "second" | "help"} Option */

/** @type {Mode[]} */
export const MODES = ["play", "watch", "inspect"];
/** The most that a server grants. */
const BODIES_WANTED = 10_000;
/** A new ship keeps the player's zoom, unless it calls for one that differs by this factor. */
const REFRAMING_FACTOR = 1.5;
/** How much closer than its first picture the cockpit can zoom. Any closer, and the hull would be all that it shows. */
const COCKPIT_ZOOM_MAX = 10;
const CHORES_GAP_MS = 100;
/** A view of this range keeps one body in sight at any zoom, and takes next to nothing from the others. */
const PIN_RANGE_M = 0.001;

export class Viewer {
  /** @type {Mode} */
  mode = "play";
  /** @type {Record<Option, boolean>} */
  shows = { orbits: true, names: true, second: false, help: true };
  /** @type {{ client: Client, scene: Scene, pilot: Pilot } | null} */
  stay = null;
  /** @type {Set<string>} The codes of the keys that are held. */
  keys = new Set();
  inspector = new Inspector();
  regions = new Regions();
  /** The mean time from one frame to the next, and the part of it that this script takes. */
  frameMs = 1000 / 60;
  workMs = 0;
  #drawnMs = 0;
  #choresMs = 0;
  #cockpitScale = 3;
  /** The ship and the carrier for which that was chosen. */
  #framed = "";

  constructor() {
    const on = {
      click: (/** @type {Pane} */ pane) => this.#follow(pane, this.stay && pane.pointedAt(this.stay.scene)),
      press: () => this.fly(),
      wheel: (/** @type {Pane} */ pane, /** @type {number} */ factor) => this.#wheel(pane, factor),
    };
    this.first = new Pane(find("first-view", HTMLCanvasElement), this.#cockpitScale, on);
    this.second = new Pane(find("second-view", HTMLCanvasElement), this.#cockpitScale / 30, on);
    this.setMode("play");
  }

  get panes() {
    return this.shows.second ? [this.first, this.second] : [this.first];
  }

  /** The one that keys act on. */
  get #activePane() {
    return this.panes.find((pane) => pane.pointerPx) ?? this.first;
  }

  /** @param {Client} client */
  start(client) {
    const [scene, pilot] = [new Scene(client.frame()), new Pilot(client)];
    this.stay = { client, scene, pilot };
    client.setViewBodies(BODIES_WANTED);
    const { name } = client.schema.description.game;
    setText("game", name);
    document.title = `${name} · Stigma`;
    document.body.classList.toggle("has-trigger", pilot.canFire);
    document.body.classList.toggle("has-docking", pilot.canDock);
    document.body.classList.toggle("has-use", pilot.canUse);
    this.#cockpitScale = cockpitScaleOf(scene.frame.ship);
    this.first.camera.follow("ship", this.#cockpitScale);
    this.second.camera.follow("ship");
    this.inspector.forget();
    this.regions = new Regions();
  }

  /** @param {Mode} mode */
  setMode(mode) {
    if (mode === "play" && this.mode !== "play") this.first.camera.follow("ship", this.#cockpitScale);
    document.body.dataset.mode = this.mode = mode;
    this.first.isCockpit = mode === "play";
    this.#showChoices();
  }

  /** @param {Option} option */
  toggle(option) {
    this.shows[option] = !this.shows[option];
    this.#showChoices();
  }

  #showChoices() {
    for (const mode of MODES) byId(`mode-${mode}`).ariaPressed = String(mode === this.mode);
    for (const [option, isShown] of Object.entries(this.shows)) byId(`show-${option}`).ariaPressed = String(isShown);
    this.second.canvas.hidden = !this.shows.second;
    byId("help").hidden = !this.shows.help;
  }

  /** Sends the controls as they now are. A tap can be over before the next frame, so each press calls it too. */
  fly() {
    this.stay?.pilot.fly(this.stay.scene, this.keys, this.first);
  }

  /**
   * @param {number} factor
   * @param {Pane} pane
   * @param {Pane["pointerPx"]} pointerPx
   */
  zoom(factor, pane = this.#activePane, pointerPx = null) {
    pane.camera.zoom(factor, pointerPx, pane.isCockpit ? COCKPIT_ZOOM_MAX * this.#cockpitScale : Infinity);
  }

  /**
   * @param {Pane} pane
   * @param {number} factor
   */
  #wheel(pane, factor) {
    if (factor > 1 && pane.camera.isAway && this.stay) this.#follow(pane, pane.speckPointedAt(this.stay.scene));
    this.zoom(factor, pane, pane.pointerPx);
  }

  showAll() {
    const { camera, lens, isCockpit } = this.#activePane;
    if (isCockpit) this.setMode("watch");
    if (this.stay) camera.showAll(this.stay.scene, Math.min(lens.width, lens.height) / 2, this.#cockpitScale);
  }

  showShip() {
    this.#activePane.camera.follow("ship", this.#cockpitScale);
  }

  /** Targets or follows the body under the pointer, or else the next landmark by distance. */
  chooseNext() {
    if (!this.stay) return;
    const [{ scene, pilot }, pane] = [this.stay, this.#activePane];
    const { ship } = scene.frame;
    const present = pane.isCockpit ? pilot.target(scene) : pane.camera.followed(scene);
    const pointed = pane.isCockpit ? pane.pointedAt(scene) : null;
    const landmarks = scene.landmarks.map(({ body }) => body).filter((body) => body !== ship);
    // A plain scenario may have none.
    const others = landmarks.length > 0 ? landmarks : scene.bystanders();
    if (ship) others.sort((a, b) => relative(a, ship).distanceM - relative(b, ship).distanceM);
    const following = others[(others.findIndex((body) => body === present) + 1) % others.length] ?? null;
    const next = pointed && pointed !== ship && pointed !== present ? pointed : following;
    if (pane.isCockpit) pilot.chosen = next?.id ?? null;
    else this.#follow(pane, next);
  }

  /**
   * @param {Pane} pane
   * @param {Body | null} body
   */
  #follow(pane, body) {
    if (body) pane.camera.follow(body === this.stay?.scene.frame.ship ? "ship" : body.id);
  }

  /** @param {number} nowMs */
  frame(nowMs) {
    const [startMs, gapMs] = [performance.now(), Math.min(nowMs - this.#drawnMs, 1000)];
    this.#drawnMs = nowMs;
    if (!this.stay) return;
    const { client, scene, pilot } = this.stay;
    const notices = client.takeNotices();
    scene.advance(client.frame(nowMs), client.tickRate, notices);
    showNotices(notices);
    if (scene.frame.ship) this.#reframe(scene.frame.ship);
    this.fly();
    const ship = scene.actorOf(scene.frame.ship?.id);
    if (ship) ship.thrust = scene.frame.handling && !ship.body.carrier ? Math.max(pilot.helm.forward, 0) : 0;
    for (const pane of this.panes) this.#draw(pane, client, scene, pilot, gapMs / 1000);
    if (nowMs - this.#choresMs >= CHORES_GAP_MS) {
      this.#choresMs = nowMs;
      showGauges(client, scene, pilot, 1000 / this.frameMs);
      showNode(this.regions.nameOf(client.address));
      this.regions.poll();
      this.#askForViews(client, scene, pilot);
    }
    this.frameMs += (gapMs - this.frameMs) / 16;
    this.workMs += (performance.now() - startMs - this.workMs) / 16;
  }

  /**
   * Zooms to suit a player who has taken a helm, left it, or gone aboard.
   *
   * @param {Body} ship
   */
  #reframe(ship) {
    const framed = `${ship.id} ${ship.carrier?.id}`;
    if (framed === this.#framed) return;
    this.#framed = framed;
    const scale = cockpitScaleOf(ship);
    if (Math.max(scale / this.#cockpitScale, this.#cockpitScale / scale) < REFRAMING_FACTOR) return;
    this.#cockpitScale = scale;
    if (this.first.isCockpit) this.first.camera.follow("ship", scale);
  }

  /**
   * @param {Pane} pane
   * @param {Client} client
   * @param {Scene} scene
   * @param {Pilot} pilot
   * @param {number} stepS
   */
  #draw(pane, client, scene, pilot, stepS) {
    const lens = pane.focus(scene, stepS);
    const followed = pane.camera.followed(scene);
    const marked = pane.isCockpit ? pilot.target(scene) : followed;
    drawSky(lens);
    if (pane.isCockpit) drawDust(lens, marked ?? scene.frame.ship?.carrier ?? null);
    drawBorders(lens, this.regions, pane.isCockpit);
    if (this.shows.orbits) drawOrbits(lens, scene, marked);
    pane.crowd.draw(lens, scene);
    drawJoints(lens, scene);
    drawBursts(lens, scene);
    drawHandoffs(lens, this.regions, scene.nowS, client.tickRate, pane.isCockpit);
    if (this.mode === "inspect") this.inspector.draw(lens, scene);
    if (pane.isCockpit) drawFlightAids(lens, scene, marked, pilot.helm);
    if (marked) drawReticle(lens, marked);
    drawLabels(lens, scene, {
      showsNames: this.shows.names,
      marked,
      unnamed: pane.isCockpit ? scene.frame.ship : null,
    });
    const adrift = pane.camera.following === "ship" ? "" : "that body has gone: C goes back to your ship";
    const caption = followed ? `moving with ${titleOf(followed)}` : adrift;
    drawScale(lens, pane.isCockpit ? "" : caption, pane.isCockpit && this.shows.second);
  }

  /**
   * @param {Client} client
   * @param {Scene} scene
   * @param {Pilot} pilot
   */
  #askForViews(client, scene, pilot) {
    const views = this.panes.map(({ camera, lens }) => camera.view(scene, lens.radiusPx));
    const pinned = this.panes.map(({ camera, isCockpit }) => (isCockpit ? pilot.chosen : camera.following));
    const pins = pinned.filter((id) => typeof id === "bigint").map((centre) => ({ centre, rangeM: PIN_RANGE_M }));
    client.setViews([...views, ...pins]);
    if (this.mode === "inspect") this.inspector.poll(scene, this.first);
  }
}
