// A transfer to a moon as it is flown: the route, kept up to date, and the velocity that it calls for.

import { cheapest, relative } from "./maths.js";
import { gapFromM } from "./measure.js";
import { isCraft, isWorld } from "./scene.js";
import { SKIRTED_M_MAX, skirt } from "./skirt.js";
import { LOOKOUT_S, planTransfer, velocityFor } from "./transfer.js";

/** @import { Body, Point } from "../client/index.js" */
/** @import { Scene } from "./scene.js" */
/** @import { Route } from "./transfer.js" */

const PLAN_GAP_S = 0.5;
/** The last moments of a route would call for any speed at all. */
const LEFT_S_MIN = 1;
const OBSTACLES_MAX = 300;
/** No route is offered to a ship that is this many times as far out as the moon. */
const REACH = 5;

export class Voyage {
  /** @type {Route | null} */
  route = null;
  #plannedS = -Infinity;
  /** @type {Body | null} A station that is too near for the route to miss. */
  #skirted = null;

  /**
   * @param {Body} moon
   * @param {Body} planet
   */
  constructor(moon, planet) {
    this.moon = moon;
    this.planet = planet;
  }

  /** @param {Scene} scene */
  leftS({ nowS }) {
    return (this.route?.durationS ?? 0) - (nowS - this.#plannedS);
  }

  /**
   * @param {Scene} scene
   * @param {Body} ship
   */
  plan(scene, ship) {
    if (Math.abs(scene.nowS - this.#plannedS) < PLAN_GAP_S) return;
    const { moon, planet, route } = this;
    const moverOf = (/** @type {Body} */ body) => ({ ...relative(body, planet), radiusM: body.radiusM });
    const ours = moverOf(ship);
    const leftS = this.leftS(scene);
    const present = route && leftS > LEFT_S_MIN ? { ...route, durationS: leftS } : null;
    this.#plannedS = scene.nowS;
    const stations = scene.landmarks.filter(({ role }) => role === "station").map(({ body }) => body);
    this.#skirted = cheapest(stations, (body) => {
      const gapM = relative(body, ship).distanceM - body.radiusM;
      return gapM < SKIRTED_M_MAX ? gapM : Infinity;
    });
    // Ships are left out, since they do not keep to their orbits.
    const obstacles = [...scene.actors.values()]
      .filter((it) => !isCraft(it) && !isWorld(it) && it.body.collider.massLog2 !== null && !it.body.carrier)
      .filter(({ body }) => body !== this.#skirted)
      .map(({ body }) => ({ body, gapM: relative(body, ship).distanceM - body.radiusM }))
      .filter(({ body, gapM }) => gapM < (2 * ours.speedMS + moverOf(body).speedMS) * LOOKOUT_S)
      .sort((a, b) => a.gapM - b.gapM)
      .slice(0, OBSTACLES_MAX)
      .map(({ body }) => moverOf(body));
    const thrustMS2 = scene.frame.handling?.accelerationMS2 ?? 0;
    const situation = { gravityM3S2: Number(planet.gravityM3S2), planetRadiusM: planet.radiusM, thrustMS2, obstacles };
    const isNear = ours.distanceM < REACH * moverOf(moon).distanceM;
    this.route = isNear ? planTransfer({ ...situation, ship: ours, moon: moverOf(moon) }, present) : null;
  }

  /**
   * What a ship lacks of the route's velocity, or of one that first takes it round a station.
   *
   * @param {Scene} scene
   * @param {Body} ship
   * @returns {Point | null}
   */
  burnMS(scene, ship) {
    if (!this.route) return null;
    const { xM, yM, vxMS, vyMS } = relative(ship, this.planet);
    const leftS = Math.max(this.leftS(scene), LEFT_S_MIN);
    const [wantedX, wantedY] = velocityFor(Number(this.planet.gravityM3S2), [xM, yM], this.route, leftS);
    if (!Number.isFinite(wantedX + wantedY)) return null;
    /** @type {Point} */
    const burnMS = [wantedX - vxMS, wantedY - vyMS];
    const [station, thrustMS2] = [this.#skirted, scene.frame.handling?.accelerationMS2];
    if (!station || !thrustMS2) return burnMS;
    const obstacle = { radiusM: station.radiusM, gapM: gapFromM.bind(null, station) };
    return skirt({ ...relative(ship, station), radiusM: ship.radiusM }, obstacle, burnMS, thrustMS2);
  }
}
