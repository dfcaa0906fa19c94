// All the bodies of a view: dots for the many, and outlines for the near.

import { sprite } from "../dom.js";
import { TAU, ramp } from "../maths.js";
import { FADE_S, isCraft, isWorld } from "../scene.js";
import { PAINTS, paintOf } from "./palette.js";
import { drawEmblem, drawShot, drawSolid } from "./solid.js";
import { drawWorld } from "./worlds.js";

/** @import { Actor, Scene } from "../scene.js" */
/** @import { Lens } from "./lens.js" */

/** A body with a smaller radius is a dot, and one under the second is a square, which is quicker still. */
const OUTLINE_PX_MIN = 2.2;
const DISC_PX_MIN = 1.5;
const DOT_PX_MIN = 0.6;
/** An outline costs ten dots, so in a crowd only the largest get one. */
const OUTLINES_MAX = 1200;
const ALPHA_STEPS = 12;
/** Ships and stations are drawn no smaller than this, as emblems. */
const EMBLEM_PX = 5;

/** @type {Map<string, HTMLCanvasElement>} */
const discs = new Map();

/** @param {string} colour */
function discOf(colour) {
  const disc =
    discs.get(colour) ??
    sprite(16, (context) => {
      context.fillStyle = colour;
      context.arc(8, 8, 8, 0, TAU);
      context.fill();
    });
  discs.set(colour, disc);
  return disc;
}

export class Crowd {
  /** How many bodies the last frame drew. */
  drawn = 0;
  #outlinePx = OUTLINE_PX_MIN;
  /** @type {Map<string, number[][]>} For each colour and strength, the x, y and radius of each dot. */
  #dots = new Map();

  /**
   * @param {Lens} lens
   * @param {Scene} scene
   */
  draw(lens, scene) {
    /** @type {[Actor, number][]} */
    const near = [];
    const sun = scene.landmarks.find((actor) => actor.role === "star")?.body ?? null;
    this.drawn = 0;
    for (const actor of scene.landmarks) if (isWorld(actor)) drawWorld(lens, actor, paintOf(actor, scene), sun);
    for (const actor of scene.actors.values()) {
      const ageS = scene.nowS - actor.cameS;
      if (!isWorld(actor)) this.#sort(lens, actor, ageS < FADE_S && actor.role !== "shot" ? ageS / FADE_S : 1, near);
    }
    for (const actor of scene.leavers.values()) {
      if (actor.role !== "shot" && !isWorld(actor))
        this.#sort(lens, actor, 1 - (scene.nowS - actor.seenS) / FADE_S, near);
    }
    this.#drawDots(lens);
    // The small go on top of the large.
    for (const [actor, alpha] of near.sort(([a], [b]) => b.body.radiusM - a.body.radiusM)) {
      lens.context.globalAlpha = alpha;
      const isSmall = actor.body.radiusM * lens.scale < EMBLEM_PX;
      if (actor.role === "shot") drawShot(lens, actor);
      else if (isSmall && hasEmblem(actor)) drawEmblem(lens, actor, paintOf(actor, scene), EMBLEM_PX);
      else drawSolid(lens, scene, actor, sun);
    }
    lens.reset();
    if (near.length > OUTLINES_MAX) this.#outlinePx = Math.min(this.#outlinePx * 1.25, lens.radiusPx);
    else if (near.length < OUTLINES_MAX / 2) this.#outlinePx = Math.max(this.#outlinePx / 1.01, OUTLINE_PX_MIN);
    if (this.drawn < OUTLINES_MAX) this.#outlinePx = OUTLINE_PX_MIN;
  }

  /**
   * @param {Lens} lens
   * @param {Actor} actor
   * @param {number} fade
   * @param {[Actor, number][]} near
   */
  #sort(lens, actor, fade, near) {
    const { place, radiusM } = actor.body;
    const x = lens.x(place);
    const y = lens.y(place);
    const radiusPx = radiusM * lens.scale;
    const alpha = Math.min(fade, 1) * lens.presence(radiusM);
    const isSpecial = hasEmblem(actor) || (actor.role === "shot" && lens.scale > 0.3);
    if (alpha <= 0 || !lens.sees(x, y, isSpecial ? 3 * radiusPx + 60 : radiusPx + 1)) return;
    this.drawn++;
    if (isSpecial || radiusPx >= this.#outlinePx) {
      near.push([actor, alpha]);
      return;
    }
    // A dot is larger than its body, so it is fainter.
    const step = Math.round(alpha * (0.5 + 0.5 * ramp(radiusPx, 0, 1)) * ALPHA_STEPS);
    const colour = PAINTS[actor.role].lit;
    let steps = this.#dots.get(colour);
    if (!steps) this.#dots.set(colour, (steps = Array.from({ length: ALPHA_STEPS + 1 }, () => [])));
    steps[step]?.push(x, y, Math.max(0.85 * radiusPx, DOT_PX_MIN));
  }

  /** @param {Lens} lens */
  #drawDots({ context }) {
    for (const [colour, steps] of this.#dots) {
      const disc = discOf(colour);
      context.fillStyle = colour;
      steps.forEach((dots, step) => {
        context.globalAlpha = step / ALPHA_STEPS;
        for (let at = 0; at < dots.length; at += 3) {
          const radius = dots[at + 2] ?? 0;
          const left = (dots[at] ?? 0) - radius;
          const top = (dots[at + 1] ?? 0) - radius;
          if (radius < DISC_PX_MIN) context.fillRect(left, top, 2 * radius, 2 * radius);
          else context.drawImage(disc, left, top, 2 * radius, 2 * radius);
        }
        dots.length = 0;
      });
    }
  }
}

/** @param {Actor} actor */
function hasEmblem(actor) {
  return isCraft(actor) || actor.role === "station";
}
