// The words and numbers round the picture.

import { GOAL_TITLES, causeOf, hintOf, promptOf } from "./advice.js";
import { byId, make, setText } from "./dom.js";
import { blastOf, dockOf, healthOf, leadersOf, nameOf, scoreOf, titleOf, wordsOf } from "./game.js";
import { relative } from "./maths.js";
import { driftMS, gapM } from "./measure.js";
import { length, speed } from "./units.js";

/** @import { Client } from "../client/index.js" */
/** @import { Guide } from "./guide.js" */
/** @import { Scene } from "./scene.js" */

const FEED_LINES_MAX = 5;
const TRANSPORTS = { webtransport: "WebTransport", websocket: "WebSocket" };

/**
 * Adds a line to the feed.
 *
 * @param {string} words
 */
export function say(words, isGood = false) {
  const [feed, line] = [byId("feed"), make("li", words)];
  line.classList.toggle("good", isGood);
  line.addEventListener("animationend", () => line.remove());
  feed.append(line);
  if (feed.children.length > FEED_LINES_MAX) feed.firstChild?.remove();
}

/** @param {unknown[]} notices */
export function showNotices(notices) {
  for (const notice of notices.filter((it) => blastOf(it) === null).slice(-FEED_LINES_MAX)) say(wordsOf(notice));
}

/**
 * @param {Client} client
 * @param {Scene} scene
 * @param {number} framesPerS
 * @param {string} node The name of the one that has the player, or nothing outside a cluster.
 */
export function showVitals(client, { frame }, framesPerS, node) {
  setText("in-view", frame.bodies.size.toLocaleString("en"));
  setText("fps", framesPerS.toFixed(0));
  setText("ping", `${client.roundTripMs.toFixed(client.roundTripMs < 10 ? 1 : 0)} ms`);
  setText("transport", client.transport ? TRANSPORTS[client.transport] : "");
  const pace =
    client.speed === 0 ? "the server is paused" : `the server runs at ${Math.round(100 * client.speed)}% speed`;
  setText("slowdown", Math.abs(client.speed - 1) > 0.05 ? pace : "");
  setText("node", node);
  byId("on-node").hidden = !node;

  const rows = leadersOf(client).map(({ name, points }) => {
    const row = make("li", make("span", name || "nameless"), make("b", points));
    row.classList.toggle("own", frame.ship !== null && name === nameOf(frame.ship));
    return row;
  });
  byId("leaders").replaceChildren(...rows);
}

/**
 * @param {Client} client
 * @param {Scene} scene
 * @param {Guide} guide
 */
export function showGauges(client, scene, guide) {
  const { ship } = scene.frame;
  const health = ship && healthOf(ship);
  const share = health ? health.points / health.max : 0;
  byId("hull-gauge").hidden = !client.schema.description.components.some(({ name }) => name === "health");
  setText("hull", health ? String(health.points) : "–");
  byId("hull-bar").style.setProperty("--share", String(share));
  byId("hull-bar").classList.toggle("low", share < 0.35);

  const target = guide.target(scene);
  const [vxMS, vyMS] = ship?.aboard ? [ship.aboard.vxMS, ship.aboard.vyMS] : ship ? driftMS(ship, target) : [0, 0];
  setText("reference", ship?.aboard ? "over the floor" : target ? `against ${titleOf(target)}` : "");
  setText("speed", ship ? speed(Math.hypot(vxMS, vyMS)) : "–");
  if (ship && target && dockOf(ship) === null) {
    const seen = relative(ship, target);
    const partingMS = (seen.xM * seen.vxMS + seen.yM * seen.vyMS) / (seen.distanceM || 1);
    const trend = `${partingMS > 0.05 ? "parting" : "closing"} ${speed(Math.abs(partingMS))}`;
    setText("range", `${length(Math.ceil(gapM(ship, target)))} away · ${trend}`);
  } else {
    setText("range", ship && target ? "docked" : "");
  }

  const score = scoreOf(client);
  byId("score-gauge").hidden = !score;
  setText("score", score?.points.toLocaleString("en") ?? "");
  setText("record", score?.record ?? "");
}

/**
 * The goal, the prompt, and the help and the buttons for only what can be done in this universe.
 *
 * @param {Client} client
 * @param {Scene} scene
 * @param {Guide} guide
 * @param {boolean} isTouch
 */
export function showAdvice(client, scene, guide, isTouch) {
  const [{ ship }, { goal, goals }] = [scene.frame, guide];
  const states = {
    "is-aboard": ship?.aboard,
    "has-trigger": guide.canFire,
    "has-docking": guide.canDock && guide.station,
    "has-rope": guide.canTow && guide.hasRocks,
    "has-use": guide.canUse,
    "has-goals": goals.length > 0,
  };
  for (const [name, holds] of Object.entries(states)) document.body.classList.toggle(name, Boolean(holds));
  setText("prompt", client.status === "playing" ? promptOf(scene, guide, isTouch) : "");
  const isDocked = ship && dockOf(ship) !== null;
  setText("touch-act", guide.canUse && !guide.berth ? "Use" : isDocked ? "Undock" : "Dock");
  setText("touch-rope", guide.towed ? "Cast off" : "Hook");
  byId("touch-act").classList.toggle("is-offered", Boolean(guide.berth?.isSlow));
  byId("touch-rope").classList.toggle("is-offered", Boolean(guide.catch?.isSlow));

  byId("wreck").hidden = !scene.loss;
  if (scene.loss) setText("wreck-cause", causeOf(scene.loss));

  setText("goal-count", goal ? `Goal ${goals.findIndex((it) => it.goal === goal) + 1} of ${goals.length}` : "Goals");
  setText("goal-marks", goals.map(({ isMet }) => (isMet ? "●" : "○")).join(" "));
  setText("goal-title", goal ? GOAL_TITLES[goal] : "You have met every goal");
  setText("goal-hint", hintOf(scene, guide, isTouch));
  byId("route-map").hidden = !guide.voyage?.route;
}
