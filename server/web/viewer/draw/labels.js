// Names, health bars and swarms.

import { nameOf, titleOf } from "../game.js";
import { isCraft, isLandmark, isWorld } from "../scene.js";
import { bodyCount } from "../units.js";
import { Captions } from "./captions.js";
import { RING_GAP_PX } from "./marks.js";
import { BAD, DIM, GOOD, paintOf } from "./palette.js";

/** @import { Body } from "../../client/index.js" */
/** @import { Actor, Scene } from "../scene.js" */
/** @import { Lens } from "./lens.js" */

/** Of the named bodies that are no landmarks, only this many are looked at. */
const CANDIDATES_MAX = 200;
const NAME_CHARACTERS_MAX = 28;
const BELOW_PX = 15;
const BAR_PX = 26;
/** A damaged rock shows its health for this long after a hit. */
const BAR_S = 4;

/**
 * @param {Lens} lens
 * @param {Scene} scene
 * @param {{ showsNames: boolean, marked: Body | null, ringed: Body | null, unnamed: Body | null }} choices
 */
export function drawLabels(lens, scene, { showsNames, marked, ringed, unnamed }) {
  /** @type {Actor[]} */
  const named = [];
  for (const actor of scene.actors.values()) {
    const { body, health } = actor;
    if ((!nameOf(body) && !health && body !== marked) || body === unnamed) continue;
    const isShown = isWorld(actor) || body === marked || lens.presence(body.radiusM) > 0.3;
    if (!isShown || !lens.sees(lens.x(body.place), lens.y(body.place), body.radiusM * lens.scale)) continue;
    if (health && health.points < health.max && (isCraft(actor) || scene.nowS - actor.hitS < BAR_S)) {
      drawBar(lens, body, health.points / health.max);
    }
    const hasRoom = isLandmark(actor) || named.length < CANDIDATES_MAX;
    if (body === marked || (showsNames && nameOf(body) && hasRoom)) named.push(actor);
  }

  // Where names would collide the marked body keeps its own, and then the largest. The player's ship is marked all the
  // while, so it gives way to a world.
  const boost = marked === scene.frame.ship ? 30 : 1e30;
  const rank = (/** @type {Actor} */ it) =>
    it.body.radiusM * (isLandmark(it) ? 1e6 : 1) * (it.body === marked ? boost : 1);
  const captions = new Captions();
  for (const actor of named.sort((a, b) => rank(b) - rank(a))) {
    const letters = [...titleOf(actor.body)];
    const text = letters.slice(0, NAME_CHARACTERS_MAX).join("") + (letters.length > NAME_CHARACTERS_MAX ? "…" : "");
    const { place, radiusM } = actor.body;
    const y = lens.y(place) + Math.max(radiusM * lens.scale, 6) + BELOW_PX + (actor.body === ringed ? RING_GAP_PX : 0);
    captions.write(lens, [text], lens.x(place), y, isLandmark(actor) ? paintOf(actor, scene).edge : DIM);
  }

  for (const { place, radiusM, bodies } of scene.frame.swarms) {
    const [x, y, radiusPx] = [lens.x(place), lens.y(place), Math.max(radiusM * lens.scale, 4)];
    if (radiusPx > lens.radiusPx) continue;
    lens.circle(x, y, radiusPx);
    lens.fill(`${DIM}30`);
    lens.stroke(`${DIM}80`);
    if (showsNames) captions.write(lens, [bodyCount(bodies)], x, y + radiusPx + BELOW_PX, DIM);
  }
}

/**
 * @param {Lens} lens
 * @param {Body} body
 * @param {number} share
 */
function drawBar(lens, { place, radiusM }, share) {
  const radiusPx = radiusM * lens.scale;
  if (radiusPx < 2) return;
  const [{ context }, left, top] = [lens, lens.x(place) - BAR_PX / 2, lens.y(place) - radiusPx - 9];
  context.fillStyle = "#ffffff30";
  context.fillRect(left, top, BAR_PX, 3);
  context.fillStyle = share < 0.35 ? BAD : GOOD;
  context.fillRect(left, top, BAR_PX * share, 3);
}
