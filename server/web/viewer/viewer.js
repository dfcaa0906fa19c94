// One stay on a server, as the page shows it: the panes, the modes, and each frame.

import { GOAL_TITLES } from "./advice.js";
import { byId, find, setText } from "./dom.js";
import { drawBorders, drawHandoffs } from "./draw/borders.js";
import { drawBursts } from "./draw/bursts.js";
import { drawFlightAids } from "./draw/flight.js";
import { drawJoints } from "./draw/joints.js";
import { drawLabels } from "./draw/labels.js";
import { drawOrbits } from "./draw/orbits.js";
import { drawReticle, drawScale } from "./draw/marks.js";
import { drawMap, drawRoute } from "./draw/route.js";
import { drawDust, drawSky } from "./draw/sky.js";
import { cockpitScaleOf, framingScaleOf } from "./framing.js";
import { titleOf } from "./game.js";
import { Guide } from "./guide.js";
import { say, showAdvice, showGauges, showNotices, showVitals } from "./hud.js";
import { Inspector } from "./inspect/inspector.js";
import { cheapest, relative } from "./maths.js";
import { recall, remember } from "./memory.js";
import { Pane } from "./pane.js";
import { Pilot } from "./pilot.js";
import { Regions } from "./regions.js";
import { Scene, isCraft } from "./scene.js";

/** @import { Body, Client, View } from "../client/index.js" */
/** @import { Hands } from "./pilot.js" */

/** @typedef {"play" | "watch" | "inspect"} Mode */
/** @typedef {"goals" | "orbits" | "names" | "second" | "help" | "menu"} Option */
/** @typedef {{ client: Client, scene: Scene, guide: Guide, pilot: Pilot }} Stay */

/** @type {Mode[]} */
export const MODES = ["play", "watch", "inspect"];
/** @type {Option[]} */
export const OPTIONS = ["goals", "orbits", "names", "second", "help", "menu"];
/** The most that a server grants. */
const BODIES_WANTED = 10_000;
/** A new ship keeps the player's zoom, unless it calls for one that differs by this factor. */
const REFRAMING_FACTOR = 1.5;
/** How much closer than its first picture the cockpit can zoom. Any closer, and the hull would be all that it shows. */
const COCKPIT_ZOOM_MAX = 10;
const CHORES_GAP_MS = 100;
/** A view of this range keeps one body in sight at any zoom, and takes next to nothing from the others. */
const PIN_RANGE_M = 0.001;
/** A body with a smaller radius in the picture cannot be made out. */
const SEEN_PX_MIN = 4;
/** On a touch screen or in a small window the help would cover the game, so it begins closed. */
const CRAMPED = "(pointer: coarse), (width < 740px), (height < 500px)";
/** A spectator who sees nothing tries the first bodies of the scenario, two at a time. */
const SCOUTED_IDS = 256;
const SCOUTING_GAP_MS = 500;
const SCOUTING_RANGE_M = 100_000;

/**
 * Where a spectator looks who has nothing in view: round the origin, near and far, and round the oldest bodies.
 *
 * @param {number} sinceMs
 * @returns {View[]}
 */
function scoutingViews(sinceMs) {
  const [first, origin] = [1 + ((2 * Math.floor(sinceMs / SCOUTING_GAP_MS)) % SCOUTED_IDS), { xMm: 0n, yMm: 0n }];
  const near = [origin, BigInt(first), BigInt(first + 1)].map((centre) => ({ centre, rangeM: SCOUTING_RANGE_M }));
  return [...near, { centre: origin, rangeM: Infinity }];
}

export class Viewer {
  /** @type {Mode} */
  mode = "play";
  /** @type {Record<Option, boolean>} */
  shows = {
    goals: recall("goals") !== "false",
    orbits: true,
    names: true,
    second: false,
    help: recall("help") ? recall("help") === "true" : !matchMedia(CRAMPED).matches,
    menu: false,
  };
  /** @type {Stay | null} */
  stay = null;
  /** @type {Hands} */
  hands = { keys: new Set(), stick: null, isTouch: false };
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
  /** When anything was last in view. */
  #sawMs = 0;
  #onReturn;

  /** @param {() => void} onReturn It is called when the client has come back on a new connection. */
  constructor(onReturn) {
    this.#onReturn = onReturn;
    const on = {
      click: (/** @type {Pane} */ pane) => this.#click(pane),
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
    return this.panes.find((pane) => pane.pointerPx) ?? cheapest(this.panes, (pane) => -pane.touchedMs) ?? this.first;
  }

  /** @param {Client} client */
  start(client) {
    const [scene, guide] = [new Scene(client.frame()), new Guide(client)];
    this.stay = { client, scene, guide, pilot: new Pilot(client, guide) };
    this.#sawMs = performance.now();
    client.setViewBodies(BODIES_WANTED);
    const { name } = client.schema.description.game;
    setText("game", name);
    document.title = `${name} · Stigma`;
    this.shows.menu = false;
    this.setMode(client.isSpectator && this.mode === "play" ? "watch" : this.mode);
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
    if (option === "help" || option === "goals") remember(option, String(this.shows[option]));
    if (option === "help") this.shows.menu = false;
    this.#showChoices();
  }

  #showChoices() {
    for (const mode of MODES) byId(`mode-${mode}`).ariaPressed = String(mode === this.mode);
    for (const [option, isShown] of Object.entries(this.shows)) byId(`show-${option}`).ariaPressed = String(isShown);
    this.second.canvas.hidden = !this.shows.second;
    byId("help").hidden = !this.shows.help;
    byId("goals").hidden = !this.shows.goals;
  }

  /** Sends the controls as they now are. A tap can be over before the next frame, so each press calls it too. */
  fly() {
    this.stay?.pilot.fly(this.stay.scene, this.hands, this.first);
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

  /** Goes back to the player's ship, or to where a spectator began. */
  showHome() {
    this.#activePane.camera.follow("ship", this.#cockpitScale);
  }

  /** Leaves the choice of a target to the page again. */
  dropTarget() {
    if (this.stay) this.stay.guide.chosen = null;
  }

  /** @param {Pane} pane */
  #click(pane) {
    const body = this.stay && pane.pointedAt(this.stay.scene);
    if (!this.stay || !body) return;
    const { scene, guide } = this.stay;
    if (pane.isCockpit) guide.chosen = body === scene.frame.ship ? null : body.id;
    else if (body === pane.camera.followed(scene) && !pane.camera.isAway) this.#visit(pane, body);
    else this.#follow(pane, body);
  }

  /** Targets or follows the body under the pointer, or else the next landmark: worlds and stations by distance, and then ships. */
  chooseNext() {
    if (!this.stay) return;
    const [{ scene, guide }, pane] = [this.stay, this.#activePane];
    const { ship } = scene.frame;
    const present = pane.isCockpit ? guide.target(scene) : pane.camera.followed(scene);
    const pointed = pane.isCockpit ? pane.pointedAt(scene) : null;
    // A plain scenario may have no landmarks.
    const landmarks = scene.landmarks.filter(({ body }) => body !== ship);
    const ships = new Set(landmarks.filter(isCraft).map(({ body }) => body));
    const others = landmarks.length > 0 ? landmarks.map(({ body }) => body) : scene.bystanders();
    const order = (/** @type {Body} */ body) => (ship ? relative(body, ship).distanceM : Number(body.id));
    others.sort((a, b) => Number(ships.has(a)) - Number(ships.has(b)) || order(a) - order(b));
    const following = others[(others.findIndex((body) => body === present) + 1) % others.length] ?? null;
    const next = pointed && pointed !== ship && pointed !== present ? pointed : following;
    if (pane.isCockpit) guide.chosen = next?.id ?? null;
    else if (next) this.#visit(pane, next);
  }

  /**
   * Follows a body, and zooms if it could not be made out or would fill the view.
   *
   * @param {Pane} pane
   * @param {Body} body
   */
  #visit(pane, body) {
    const { camera, canvas } = pane;
    const [radiusPx, sidePx] = [body.radiusM * camera.wantedScale, Math.min(canvas.clientWidth, canvas.clientHeight)];
    const isPlain = radiusPx >= SEEN_PX_MIN && radiusPx <= sidePx / 2 && camera.following !== "ship";
    this.#follow(pane, body);
    if (!isPlain) camera.follow(camera.following, framingScaleOf(body, sidePx));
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
    const { client, scene, guide, pilot } = this.stay;
    const [notices, frame] = [client.takeNotices(), client.frame(nowMs)];
    // A new connection begins a new set of bodies, and they may be of another universe.
    if (frame.bodies !== scene.frame.bodies) {
      this.inspector.forget();
      guide.forget();
      this.#onReturn();
    }
    scene.advance(frame, client, notices);
    showNotices(notices);
    if (frame.ship) this.#reframe(frame.ship);
    if (client.isSpectator) this.#findSomethingToWatch(scene);
    if (nowMs - this.#choresMs >= CHORES_GAP_MS) {
      this.#choresMs = nowMs;
      this.#doChores(this.stay);
    }
    this.fly();
    const ship = scene.actorOf(frame.ship?.id);
    if (ship) ship.thrust = frame.handling && !ship.body.carrier ? Math.max(pilot.helm.forward, 0) : 0;
    for (const pane of this.panes) this.#draw(pane, this.stay, gapMs / 1000);
    this.frameMs += (gapMs - this.frameMs) / 16;
    this.workMs += (performance.now() - startMs - this.workMs) / 16;
  }

  /**
   * What need not be done in every frame.
   *
   * @param {Stay} stay
   */
  #doChores({ client, scene, guide }) {
    const unmet = guide.goals.filter(({ isMet }) => !isMet).map(({ goal }) => goal);
    guide.survey(scene, this.shows.goals);
    for (const { goal, isMet } of guide.goals) if (isMet && unmet.includes(goal)) say(`✓ ${GOAL_TITLES[goal]}`, true);
    showVitals(client, scene, 1000 / this.frameMs, this.regions.nameOf(client.address));
    showGauges(client, scene, guide);
    showAdvice(client, scene, guide, this.hands.isTouch);
    if (guide.voyage) drawMap(find("route-map", HTMLCanvasElement), scene, guide.voyage);
    this.regions.poll();

    if (scene.frame.bodies.size > 0) this.#sawMs = performance.now();
    const views = this.panes.map(({ camera, lens }) => camera.view(scene, lens.radiusPx));
    const pinned = this.panes.map(({ camera, isCockpit }) => (isCockpit ? guide.chosen : camera.following));
    const pins = pinned.filter((id) => typeof id === "bigint").map((centre) => ({ centre, rangeM: PIN_RANGE_M }));
    const isLost = client.isSpectator && scene.frame.bodies.size === 0;
    client.setViews(isLost ? scoutingViews(performance.now() - this.#sawMs) : [...views, ...pins]);
    if (this.mode === "inspect") this.inspector.poll(scene, this.first);
  }

  /**
   * A spectator has no ship to follow, and takes the oldest body in its place.
   *
   * @param {Scene} scene
   */
  #findSomethingToWatch(scene) {
    for (const pane of this.panes.filter(({ camera }) => camera.following === "ship")) {
      const oldest = cheapest(scene.frame.bodies.values(), (body) => Number(body.id));
      if (oldest) this.#visit(pane, oldest);
    }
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
   * @param {Stay} stay
   * @param {number} stepS
   */
  #draw(pane, { client, scene, guide, pilot }, stepS) {
    const lens = pane.focus(scene, stepS);
    const followed = pane.camera.followed(scene);
    const marked = pane.isCockpit ? guide.target(scene) : followed;
    drawSky(lens);
    if (pane.isCockpit) drawDust(lens, marked ?? scene.frame.ship?.carrier ?? null);
    drawBorders(lens, this.regions, pane.isCockpit);
    if (this.shows.orbits) drawOrbits(lens, scene, marked);
    if (guide.voyage) drawRoute(lens, scene, guide.voyage);
    pane.crowd.draw(lens, scene);
    drawJoints(lens, scene);
    drawBursts(lens, scene);
    drawHandoffs(lens, this.regions, scene.nowS, client.tickRate, pane.isCockpit);
    if (this.mode === "inspect") this.inspector.draw(lens, scene);
    if (pane.isCockpit) drawFlightAids(lens, scene, guide, pilot.helm);
    if (marked && !(pane.isCockpit && marked === guide.mark)) drawReticle(lens, marked);
    drawLabels(lens, scene, {
      showsNames: this.shows.names,
      marked,
      ringed: pane.isCockpit ? guide.mark : null,
      unnamed: pane.isCockpit ? scene.frame.ship : null,
    });
    const adrift = pane.camera.following === "ship" ? "" : "that body has gone";
    const caption = followed ? `moving with ${titleOf(followed)}` : adrift;
    // The buttons of a touch screen are in its corner.
    if (!pane.isCockpit || !this.hands.isTouch) {
      drawScale(lens, pane.isCockpit ? "" : caption, pane.isCockpit && this.shows.second);
    }
  }
}
