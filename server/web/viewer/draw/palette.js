// How things look. Each colour is `#rrggbb`, so that an alpha can be put after it.

/** @import { Role } from "../game.js" */
/** @import { Actor, Scene } from "../scene.js" */

/** @typedef {{ lit: string, dark: string, edge: string }} Paint */

export const FONT = "system-ui, sans-serif";
export const INK = "#dbe6f5";
export const DIM = "#8798b3";
export const OWN = "#6fe3ff";
export const WARM = "#ffb866";
export const GOOD = "#6ff0b0";
export const BAD = "#ff6b6b";

/** @type {Record<Role | "own", Paint>} */
export const PAINTS = {
  own: { lit: "#d8f7ff", dark: "#1d5f7d", edge: OWN },
  ship: { lit: "#d9ffe9", dark: "#1f6b4d", edge: GOOD },
  drone: { lit: "#ff9d8a", dark: "#58141c", edge: BAD },
  shot: { lit: "#fff6d8", dark: "#ffb866", edge: "#ffd98a" },
  rock: { lit: "#a08d7a", dark: "#231e22", edge: "#c2ad97" },
  ice: { lit: "#d6f1ff", dark: "#24456b", edge: "#a5d8ff" },
  cargo: { lit: "#e0b25a", dark: "#3d2a14", edge: "#f2cd82" },
  station: { lit: "#b9c6dc", dark: "#1e2940", edge: "#dbe6f5" },
  planet: { lit: "#ff9d5c", dark: "#2a0f14", edge: "#ff9d5c" },
  moon: { lit: "#b9b4c4", dark: "#26232e", edge: "#b9b4c4" },
  star: { lit: "#fffaf0", dark: "#ffd98a", edge: "#ffe7a8" },
  crew: { lit: "#ffd98a", dark: "#4a2f10", edge: "#ffd98a" },
  trigger: { lit: "#d59bff", dark: "#2c1a40", edge: "#d59bff" },
  plain: { lit: "#8fa6cc", dark: "#1c2740", edge: "#b4c8ea" },
};

/** @type {Paint[]} */
const PLANETS = [
  { lit: "#7fd0e8", dark: "#0d2a4a", edge: "#7fd0e8" },
  PAINTS.planet,
  { lit: "#e8d49a", dark: "#4a3020", edge: "#e8d49a" },
];

/**
 * @param {Actor} actor
 * @param {Scene} scene
 */
export function paintOf({ body, role, seed }, scene) {
  if (body === scene.frame.ship) return PAINTS.own;
  // The first body of a plain scenario is most often the Earth, and gets the blue.
  return (role === "planet" && PLANETS[(seed + (body.components.role ? 0 : 2)) % PLANETS.length]) || PAINTS[role];
}
