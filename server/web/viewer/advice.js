// The sentences that tell a pilot what to do next, for a keyboard or for a touch screen.

import { dockOf, isolated, titleOf } from "./game.js";
import { duration, speed } from "./units.js";

/** @import { Goal } from "./game.js" */
/** @import { Guide } from "./guide.js" */
/** @import { Loss, Scene } from "./scene.js" */

/** @type {Record<Goal, string>} */
export const GOAL_TITLES = {
  shoot: "Shoot a rock",
  dock: "Dock at the station",
  tow: "Tow a rock to the station",
  transfer: "Fly a transfer to the moon",
};

const KEYS = {
  fly: "hold the right mouse button towards it, or steer with W, A and D",
  fire: "Point at the rock in the green ring, and hold the left mouse button. Space fires straight ahead.",
  match: "X",
  dock: "press F to dock",
  undock: "Press F to undock",
  hook: "press R to hook it",
  castOff: "R casts off",
  lead: "Press Esc",
};
/** @type {typeof KEYS} */
const TOUCH = {
  fly: "push the stick all the way towards it",
  fire: "Hold Fire, and your ship turns to the rock in the green ring.",
  match: "Match",
  dock: "tap Dock",
  undock: "Tap Undock to leave",
  hook: "tap Hook",
  castOff: "Tap Cast off to let it go",
  lead: "Tap your ship",
};
/** A smaller burn is not worth a pilot's while. */
const ON_COURSE_M_S = 1.5;

/** @param {string} words */
function capital(words) {
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/**
 * How to meet the present goal.
 *
 * @param {Scene} scene
 * @param {Guide} guide
 * @param {boolean} isTouch
 */
export function hintOf(scene, guide, isTouch) {
  const [{ goal, mark, towed, voyage }, { ship }, how] = [guide, scene.frame, isTouch ? TOUCH : KEYS];
  if (!goal) {
    const target = scene.actorOf(guide.chosen);
    const stop =
      target?.role === "moon" ? `Hold ${how.match} to stop and hover, or ${titleOf(target.body)} pulls you down. ` : "";
    return `${stop}Drones now hunt you. A ship is worth 100 points, a towed rock 50 and a shot one 10.`;
  }
  if (!ship || !mark) return "";
  if (dockOf(ship) !== null) return `The station mends your hull. ${how.undock}.`;
  if (goal === "transfer") {
    const burnMS = guide.burnMS(scene);
    if (!voyage?.route) return `Fly to ${titleOf(mark)}: ${how.fly}.`;
    if (!burnMS) return `You have another target. ${how.lead} to go back to the green path.`;
    const lackMS = Math.hypot(...burnMS);
    const state = lackMS < ON_COURSE_M_S ? "On course" : `${speed(lackMS)} to burn`;
    return `Keep ${how.match} held to fly the green path through the belts.\n${state} · ${duration(voyage.leftS(scene))} to go`;
  }
  if (goal === "shoot") return how.fire;
  const stop = guide.target(scene) === mark ? ` Hold ${how.match} to stop beside it.` : "";
  if (towed) return `Pull it gently to ${titleOf(mark)}, which takes it in. ${how.castOff}.`;
  return `Fly to ${goal === "dock" ? titleOf(mark) : "the rock in the green ring"}: ${how.fly}.${stop}`;
}

/**
 * What can be done here and now.
 *
 * @param {Scene} scene
 * @param {Guide} guide
 * @param {boolean} isTouch
 */
export function promptOf(scene, guide, isTouch) {
  const [{ berth, catch: rock, goal }, { ship }, how] = [guide, scene.frame, isTouch ? TOUCH : KEYS];
  if (!ship) return scene.loss ? "" : "Waiting for a ship…";
  if (berth && dockOf(ship) !== null) return `Docked at ${titleOf(berth.body)}. ${how.undock}.`;
  const near = goal === "tow" ? (rock ?? berth) : (berth ?? (goal ? null : rock));
  if (!near || guide.burnMS(scene)) return "";
  const [title, act] = near === berth ? [titleOf(near.body), how.dock] : ["A rock", how.hook];
  if (near.isSlow) return `${title} is in reach: ${act}.`;
  if (guide.target(scene) === near.body) return `Hold ${how.match} to match its speed, then ${act}.`;
  return `${title} is in reach. ${capital(act)} once you have slowed beside it.`;
}

/** @param {Loss} loss */
export function causeOf({ killer, obstacle }) {
  if (killer) return `${isolated(killer)} shot it down.`;
  return obstacle ? `It crashed into ${isolated(obstacle)}.` : "It was wrecked.";
}
