// The route of a transfer, over the picture and on a small map.

import { Camera } from "../camera.js";
import { contextOf, fit } from "../dom.js";
import { relative } from "../maths.js";
import { Lens } from "./lens.js";
import { drawOrbits } from "./orbits.js";
import { GOOD, OWN, paintOf } from "./palette.js";

/** @import { Point } from "../../client/index.js" */
/** @import { Scene } from "../scene.js" */
/** @import { Voyage } from "../voyage.js" */

/** A canvas takes very long to dash a line that runs far out of the picture. */
const DASHED_PX_MAX = 50_000;

/**
 * A dashed line from the ship, and a ring where the moon will be.
 *
 * @param {Lens} lens
 * @param {Scene} scene
 * @param {Voyage} voyage
 */
export function drawRoute(lens, scene, voyage) {
  const [{ route, planet, moon }, { ship }] = [voyage, scene.frame];
  if (!route || !ship) return;
  const [x, y] = [lens.x(planet.place), lens.y(planet.place)];
  /** @type {(pointM: Point) => Point} */
  const project = ([xM, yM]) => [x + xM * lens.scale, y - yM * lens.scale];
  const flown = Math.ceil((1 - voyage.leftS(scene) / route.durationS) * route.pointsM.length);
  const ahead = route.pointsM.slice(flown + 1).map(project);
  const isNear = (/** @type {Point} */ [x, y]) => lens.sees(x, y, DASHED_PX_MAX);
  lens.context.setLineDash(ahead.every(isNear) ? [6, 5] : []);
  lens.line([[lens.x(ship.place), lens.y(ship.place)], ...ahead]);
  lens.stroke(`${GOOD}d0`, 1.5);
  lens.context.setLineDash([]);
  const [moonX, moonY] = project(route.moonM);
  lens.circle(moonX, moonY, Math.max(moon.radiusM * lens.scale, 4));
  if (isNear([moonX, moonY])) lens.stroke(`${GOOD}a0`);
}

/**
 * The planet, the moon, and all that goes round between them.
 *
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 * @param {Voyage} voyage
 */
export function drawMap(canvas, scene, voyage) {
  const [{ planet, moon }, { ship }, density] = [voyage, scene.frame, fit(canvas)];
  if (!ship || canvas.width === 0) return;
  const reachM = Math.max(...[moon, ship].map((body) => relative(body, planet).distanceM));
  const camera = new Camera((0.44 * canvas.clientWidth) / reachM);
  camera.centre.set(planet.place);
  const lens = new Lens(contextOf(canvas), camera, density);
  lens.context.clearRect(0, 0, lens.width, lens.height);
  lens.context.fillStyle = "#c2ad9770";
  for (const { place } of scene.frame.bodies.values()) lens.context.fillRect(lens.x(place), lens.y(place), 0.8, 0.8);
  drawOrbits(lens, scene, null);
  drawRoute(lens, scene, voyage);
  for (const body of [planet, moon, ship]) {
    const actor = scene.actors.get(body);
    lens.circle(lens.x(body.place), lens.y(body.place), Math.max(body.radiusM * lens.scale, 2.5));
    lens.fill(actor ? paintOf(actor, scene).edge : OWN);
  }
}
