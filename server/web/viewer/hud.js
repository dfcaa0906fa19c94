// The words and numbers round the picture.

import { byId, make, setText } from "./dom.js";
import { blastOf, dockOf, healthOf, leadersOf, scoreOf, titleOf, wordsOf } from "./game.js";
import { relative } from "./maths.js";
import { length, speed } from "./units.js";

/** @import { Client } from "../client/index.js" */
/** @import { Pilot } from "./pilot.js" */
/** @import { Scene } from "./scene.js" */

const FEED_LINES_MAX = 5;

/** @param {unknown[]} notices */
export function showNotices(notices) {
  const feed = byId("feed");
  for (const notice of notices.filter((notice) => blastOf(notice) === null).slice(-FEED_LINES_MAX)) {
    const line = make("li", wordsOf(notice));
    line.addEventListener("animationend", () => line.remove());
    feed.append(line);
    if (feed.children.length > FEED_LINES_MAX) feed.firstChild?.remove();
  }
}

/** @param {string} name That of the node which has the player, or nothing outside a cluster. */
export function showNode(name) {
  setText("node", name);
  byId("on-node").hidden = !name;
}

/**
 * @param {Client} client
 * @param {Scene} scene
 * @param {Pilot} pilot
 * @param {number} framesPerS
 */
export function showGauges(client, scene, pilot, framesPerS) {
  const { ship, bodies } = scene.frame;
  setText("in-view", bodies.size.toLocaleString("en"));
  setText("fps", framesPerS.toFixed(0));
  setText("ping", `${client.roundTripMs.toFixed(client.roundTripMs < 10 ? 1 : 0)} ms`);
  setText("slowdown", client.speed < 0.95 ? `the server runs at ${Math.round(100 * client.speed)}% speed` : "");

  const health = ship && healthOf(ship);
  const share = health ? health.points / health.max : 0;
  byId("hull-gauge").hidden = !client.schema.description.components.some(({ name }) => name === "health");
  setText("hull", health ? String(health.points) : "–");
  byId("hull-bar").style.setProperty("--share", String(share));
  byId("hull-bar").classList.toggle("low", share < 0.35);

  const target = pilot.target(scene);
  const seen = ship && target && relative(ship, target);
  const { vxMS = 0, vyMS = 0 } = ship?.aboard ?? seen ?? ship ?? {};
  setText("reference", ship?.aboard ? "over the floor" : target ? `against ${titleOf(target)}` : "");
  setText("speed", ship ? speed(Math.hypot(vxMS, vyMS)) : "–");
  document.body.classList.toggle("is-aboard", Boolean(ship?.aboard));
  if (seen) {
    const partingMS = (seen.xM * seen.vxMS + seen.yM * seen.vyMS) / (seen.distanceM || 1);
    const gapM = Math.max(Math.round(seen.distanceM - target.radiusM), 0);
    setText(
      "range",
      `${length(gapM)} away · ${partingMS > 0.05 ? "parting" : "closing"} ${speed(Math.abs(partingMS))}`,
    );
  } else {
    setText("range", "");
  }

  const score = scoreOf(client);
  byId("score-gauge").hidden = !score;
  setText("score", score?.points.toLocaleString("en") ?? "");
  setText("record", score?.record ?? "");
  setText("prompt", client.status === "playing" ? promptOf(scene, pilot) : "");

  const rows = leadersOf(client).map(({ name, points }) => {
    const row = make("li", make("span", name || "nameless"), make("b", points));
    row.classList.toggle("own", name === ship?.name);
    return row;
  });
  byId("leaders").replaceChildren(...rows);
}

/**
 * @param {Scene} scene
 * @param {Pilot} pilot
 */
function promptOf(scene, pilot) {
  const { ship } = scene.frame;
  if (!ship) return "Waiting for a ship…";
  const station = pilot.berth(scene);
  if (!station) return "";
  if (dockOf(ship) !== null) return `Docked at ${titleOf(station)}. Press F to undock.`;
  return "Hold X to match the station's speed, then press F to dock.";
}
