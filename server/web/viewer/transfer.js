// Planning a transfer to a moon: a conic round the planet that passes the moon closely, and misses the rocks on the way.
// The moon's own pull is left out. The plan is made again twice a second, which takes out that and every other error.

import { lambert } from "./lambert.js";
import { TAU, cheapest } from "./maths.js";

/** @import { Point } from "../client/index.js" */

/** @typedef {{ xM: number, yM: number, vxMS: number, vyMS: number, radiusM: number }} Mover From the planet. */

/**
 * @typedef {object} Situation
 * @property {number} gravityM3S2 The planet's.
 * @property {number} planetRadiusM
 * @property {number} thrustMS2 The ship's.
 * @property {Mover} ship
 * @property {Mover} moon
 * @property {Mover[]} obstacles
 */

/**
 * @typedef {object} Route
 * @property {number} durationS
 * @property {number} sweepRad
 * @property {number} swerveMS How fast it leaves the way to the moon, sideways, to pass a rock.
 * @property {Point} aimM
 * @property {Point} moonM Where the moon will be at the end.
 * @property {Point} startMS The velocity that it calls for.
 * @property {Point[]} pointsM
 */

/** The route passes this many radii from the moon's centre, and keeps this many from the planet's. */
const PASS_RADII = 2.2;
const PLANET_RADII = 1.3;
/** The longest route, as a share of the moon's lap. Half of it counts for as much as a burn of the moon's speed. */
const LAP_SHARE_MAX = 1 / 6;
/** Routes of so many durations are tried, and then those this much longer or shorter than the present one. */
const DURATIONS = 12;
const DETOURS = [0.02, 0.05, 0.1, 0.15].flatMap((share) => [1 + share, 1 - share]);
/** A change of duration hardly moves a quick route, so routes that aim wider or less wide are tried too. */
const SWERVES_M_S = [1, 2, 3, 4.5, 6, 8, 11, 15, 20].flatMap((speedMS) => [speedMS, -speedMS]);
const POINTS = 96;
/** What lies further ahead is cheap to dodge when it is nearer. */
export const LOOKOUT_S = 15;
const LOOKOUT_STEPS = 60;
/** A rock that is passed by less than this counts against a route, and the more so the nearer it is. */
const CLEARANCE_M = 12;
const HIT_COST = 6;
/** The present route is kept until another is better by this. */
const KEPT_BONUS = 0.15;
/** A small burn tapers off, and takes about this long. */
const BURN_S_MIN = 0.7;

/**
 * Where a body falls to after each of `count` steps, by leapfrog, and its state at the end.
 *
 * @param {number} gravityM3S2
 * @param {Mover} mover
 * @param {number} durationS
 * @param {number} count
 * @param {{ gainMS: Point, durationS: number }} [burn] One with which it begins.
 */
function fall(gravityM3S2, { xM, yM, vxMS, vyMS }, durationS, count, burn) {
  const stepS = durationS / count;
  /** @type {Point[]} */
  const pointsM = [[xM, yM]];
  for (let step = 0; step < count; step++) {
    xM += (vxMS * stepS) / 2;
    yM += (vyMS * stepS) / 2;
    const squareM2 = xM * xM + yM * yM;
    const kickPerS = (gravityM3S2 * stepS) / (squareM2 * Math.sqrt(squareM2));
    vxMS -= xM * kickPerS;
    vyMS -= yM * kickPerS;
    if (burn && step * stepS < burn.durationS) {
      const share = Math.min(stepS, burn.durationS - step * stepS) / burn.durationS;
      vxMS += burn.gainMS[0] * share;
      vyMS += burn.gainMS[1] * share;
    }
    xM += (vxMS * stepS) / 2;
    yM += (vyMS * stepS) / 2;
    pointsM.push([xM, yM]);
  }
  return { pointsM, xM, yM, vxMS, vyMS };
}

/**
 * The angle from one point to another that is nearest to a guess.
 *
 * @param {Point} fromM
 * @param {Point} toM
 * @param {number} guessRad
 */
function sweepNear(fromM, toM, guessRad) {
  const rad = Math.atan2(toM[1], toM[0]) - Math.atan2(fromM[1], fromM[0]);
  return rad + TAU * Math.round((guessRad - rad) / TAU);
}

/**
 * The velocity that takes a ship from where it now is to a route's end, in the time that is left.
 *
 * @param {number} gravityM3S2
 * @param {Point} shipM
 * @param {Pick<Route, "aimM" | "sweepRad">} route
 * @param {number} leftS
 */
export function velocityFor(gravityM3S2, shipM, { aimM, sweepRad }, leftS) {
  return lambert(gravityM3S2, shipM, aimM, sweepNear(shipM, aimM, sweepRad), leftS).startMS;
}

/**
 * @param {Situation} situation
 * @param {number} durationS
 * @param {number} guessRad
 * @returns {Route | null}
 */
function routeOf({ gravityM3S2, planetRadiusM, ship, moon }, durationS, guessRad, swerveMS = 0) {
  const then = fall(gravityM3S2, moon, durationS, POINTS);
  /** @type {[Point, Point]} */
  const [shipM, moonM] = [
    [ship.xM, ship.yM],
    [then.xM, then.yM],
  ];
  // Aiming to one side of the way in, the ship flies past if its pilot does not brake.
  const { endMS } = lambert(gravityM3S2, shipM, moonM, sweepNear(shipM, moonM, guessRad), durationS);
  const [inX, inY] = [endMS[0] - then.vxMS, endMS[1] - then.vyMS];
  const asideS = (PASS_RADII * moon.radiusM) / Math.hypot(inX, inY);
  const wide = (swerveMS * durationS) / Math.hypot(then.xM - ship.xM, then.yM - ship.yM);
  /** @type {Point} */
  const aimM = [
    then.xM - inY * asideS - (then.yM - ship.yM) * wide,
    then.yM + inX * asideS + (then.xM - ship.xM) * wide,
  ];
  const sweepRad = sweepNear(shipM, aimM, guessRad);
  const startMS = velocityFor(gravityM3S2, shipM, { aimM, sweepRad }, durationS);
  const { pointsM } = fall(gravityM3S2, { ...ship, vxMS: startMS[0], vyMS: startMS[1] }, durationS, POINTS);
  const floorM = Math.min(PLANET_RADII * planetRadiusM, 0.999 * Math.hypot(...shipM));
  const isSound = Math.abs(sweepRad) < TAU && pointsM.every((pointM) => Math.hypot(...pointM) >= floorM);
  return isSound ? { durationS, sweepRad, swerveMS, aimM, moonM, startMS, pointsM } : null;
}

/**
 * How badly one track meets another: about 1 if they are just going to touch, and less the wider or later they pass.
 * A belt has no clear way through it, so a near miss must count for less than a hit.
 *
 * @param {Point[]} ours
 * @param {Point[]} theirs
 * @param {number} touchM
 */
function danger(ours, theirs, touchM) {
  let [xM, yM, worst] = [0, 0, 0];
  for (let step = 0; step < ours.length; step++) {
    const [us, them] = [ours[step], theirs[step]];
    if (!us || !them) break;
    const alongX = them[0] - us[0] - xM;
    const alongY = them[1] - us[1] - yM;
    const share = step > 0 ? Math.min(-(xM * alongX + yM * alongY) / (alongX * alongX + alongY * alongY), 1) : 0;
    const squareM2 = (xM + share * alongX) ** 2 + (yM + share * alongY) ** 2;
    if (share > 0 && squareM2 < (touchM + CLEARANCE_M) ** 2) {
      const gapM = Math.sqrt(squareM2) - touchM;
      const nearness = gapM > 0 ? (1 - gapM / CLEARANCE_M) ** 3 : 1 - gapM / touchM / 2;
      worst = Math.max(worst, nearness * (1.05 - step / LOOKOUT_STEPS) ** 2);
    }
    xM += alongX;
    yM += alongY;
  }
  return worst;
}

/**
 * The route that best weighs its burn, its time and what it would hit. There is none if all would hit the planet.
 *
 * @param {Situation} situation
 * @param {Pick<Route, "durationS" | "sweepRad" | "swerveMS"> | null} present What is left of the route that is being flown.
 */
export function planTransfer(situation, present) {
  const { gravityM3S2, thrustMS2, ship, moon, obstacles } = situation;
  const moonMS = Math.sqrt(gravityM3S2 / Math.hypot(moon.xM, moon.yM));
  const longestS = (LAP_SHARE_MAX * TAU * Math.hypot(moon.xM, moon.yM)) / moonMS;
  const tracks = [moon, ...obstacles].map((it) => ({
    pointsM: fall(gravityM3S2, it, LOOKOUT_S, LOOKOUT_STEPS).pointsM,
    touchM: it.radiusM + ship.radiusM,
  }));
  const kept = present && routeOf(situation, present.durationS, present.sweepRad, present.swerveMS);

  /** @type {(route: Route) => Point} */
  const gainOf = ({ startMS }) => [startMS[0] - ship.vxMS, startMS[1] - ship.vyMS];
  // A swerve must be undone later, and then costs more.
  const burnCost = (/** @type {Route} */ route) =>
    (Math.hypot(...gainOf(route)) + 2 * Math.abs(route.swerveMS)) / moonMS +
    (2 * route.durationS) / longestS -
    (route.durationS === present?.durationS ? KEPT_BONUS : 0);
  const hitCost = (/** @type {Route} */ route) => {
    const burn = { gainMS: gainOf(route), durationS: Math.max(Math.hypot(...gainOf(route)) / thrustMS2, BURN_S_MIN) };
    const { pointsM } = fall(gravityM3S2, ship, LOOKOUT_S, LOOKOUT_STEPS, burn);
    return HIT_COST * tracks.reduce((sum, it) => sum + danger(pointsM, it.pointsM, it.touchM), 0);
  };

  const spread = Array.from({ length: DURATIONS }, (_, at) => (longestS * (at + 1)) / DURATIONS)
    .flatMap((durationS) => [Math.PI, -Math.PI].map((guessRad) => routeOf(situation, durationS, guessRad)))
    .filter((route) => route !== null);
  const middle = kept ?? cheapest(spread, burnCost);
  const detours = middle
    ? DETOURS.map((it) => routeOf(situation, middle.durationS * it, middle.sweepRad, middle.swerveMS))
    : [];
  const swervesMS = new Set([0, ...SWERVES_M_S.map((it) => it + (middle?.swerveMS ?? 0))]);
  const swerves = middle ? [...swervesMS].map((it) => routeOf(situation, middle.durationS, middle.sweepRad, it)) : [];
  const routes = [kept, ...spread, ...detours, ...swerves].filter((route) => route !== null);
  // Looking for rocks is the dear part, so it stops once no route that is left could win.
  let bestCost = Infinity;
  return cheapest(
    routes.sort((a, b) => burnCost(a) - burnCost(b)),
    (route) => {
      const cost = burnCost(route) < bestCost ? burnCost(route) + hitCost(route) : Infinity;
      bestCost = Math.min(bestCost, cost);
      return cost;
    },
  );
}
