// All the bodies of a view: dots for the many, and outlines for the near.

import { ramp } from "../maths.js";
import { FADE_S, isCraft, isWorld } from "../scene.js";
import { drawBuilt, isBuilt } from "./built.js";
import { drawPerson } from "./crew.js";
import { Dots } from "./dots.js";
import { PAINTS, paintOf } from "./palette.js";
import { EMBLEM_PX, drawEmblem, drawShot, drawSolid, drawTrigger } from "./solid.js";
import { drawWorld } from "./worlds.js";

/** @import { Actor, Scene } from "../scene.js" */
/** @import { Lens } from "./lens.js" */

/** A body with a smaller radius is a dot, and in a throng so is one under the second. */
const OUTLINE_PX_MIN = 2.2;
const THRONGED_OUTLINE_PX_MIN = 8;
const DOT_PX_MIN = 0.7;
/** An outline costs ten dots and shading fifty, so more bodies than these go without. */
const OUTLINED_MAX = 1500;
const SHADED_MAX = 250;
/** Passengers show on a carrier of this radius. */
export const CARRIER_PX_MIN = 24;
/** What was given up comes back at this share of its limit, so that the picture does not flicker. */
const RETURN_SHARE = 0.75;

export class Crowd {
  /** How many bodies the last frame drew. */
  drawn = 0;
  /** How many of those were large enough for an outline. */
  #large = 0;
  #isThronged = false;
  #isFlat = false;
  #dots = new Dots();

  /**
   * @param {Lens} lens
   * @param {Scene} scene
   */
  draw(lens, scene) {
    /** @type {[Actor, number][]} */
    const near = [];
    const sun = scene.landmarks.find((actor) => actor.role === "star")?.body ?? null;
    this.drawn = this.#large = 0;
    for (const actor of scene.landmarks) if (isWorld(actor)) drawWorld(lens, actor, paintOf(actor, scene), sun);
    for (const actor of scene.actors.values()) {
      if (!isWorld(actor))
        this.#sort(lens, actor, actor.role === "shot" ? 1 : (scene.nowS - actor.cameS) / FADE_S, near);
    }
    for (const actor of scene.leavers.values()) {
      if (actor.role !== "shot" && !isWorld(actor))
        this.#sort(lens, actor, 1 - (scene.nowS - actor.seenS) / FADE_S, near);
    }
    this.#isThronged = this.#large > OUTLINED_MAX * (this.#isThronged ? RETURN_SHARE : 1);
    this.#isFlat = this.#large > SHADED_MAX * (this.#isFlat ? RETURN_SHARE : 1);
    lens.reset();
    this.#dots.flush(lens);
    // The small go on top of the large, and passengers on top of all.
    const level = (/** @type {Actor} */ it) => Number(it.body.carrier !== null);
    for (const [actor, alpha] of near.sort(([a], [b]) => level(a) - level(b) || b.body.radiusM - a.body.radiusM)) {
      lens.context.globalAlpha = alpha;
      const isSmall = actor.body.radiusM * lens.scale < EMBLEM_PX;
      if (actor.role === "shot") drawShot(lens, actor);
      else if (actor.role === "trigger") drawTrigger(lens, actor);
      else if (actor.role === "crew") drawPerson(lens, actor.body, paintOf(actor, scene));
      else if (isSmall && hasEmblem(actor)) drawEmblem(lens, actor, paintOf(actor, scene));
      else if (isBuilt(actor.body)) drawBuilt(lens, scene, actor);
      else drawSolid(lens, scene, actor, sun, this.#isFlat && !hasEmblem(actor));
    }
    lens.reset();
  }

  /**
   * @param {Lens} lens
   * @param {Actor} actor
   * @param {number} fade
   * @param {[Actor, number][]} near
   */
  #sort(lens, actor, fade, near) {
    const { place, radiusM, carrier } = actor.body;
    if (carrier && carrier.radiusM * lens.scale < CARRIER_PX_MIN) return;
    const x = lens.x(place);
    const y = lens.y(place);
    const radiusPx = radiusM * lens.scale;
    const alpha = Math.min(fade, 1) * lens.presence(radiusM);
    // Dots are drawn first, so a passenger that was one would be under its floor.
    const isSpecial = hasEmblem(actor) || carrier !== null || (actor.role === "shot" && lens.scale > 0.3);
    if (alpha <= 0 || !lens.sees(x, y, isSpecial ? 3 * radiusPx + 60 : radiusPx + 1)) return;
    this.drawn++;
    if (radiusPx >= OUTLINE_PX_MIN) this.#large++;
    if (isSpecial || radiusPx >= (this.#isThronged ? THRONGED_OUTLINE_PX_MIN : OUTLINE_PX_MIN)) {
      near.push([actor, alpha]);
    } else {
      // The least dot is larger than its body, so it is fainter.
      const strength = alpha * (0.55 + 0.45 * ramp(radiusPx, 0, 1));
      this.#dots.add(PAINTS[actor.role].lit, x, y, Math.max(0.9 * radiusPx, DOT_PX_MIN), strength);
    }
  }
}

/** @param {Actor} actor */
function hasEmblem(actor) {
  return isCraft(actor) || actor.role === "station";
}
