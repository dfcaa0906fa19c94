// What the page understands of a game. It goes by the names that the sample game uses, and a game that has
// none of them is still shown and flown.

/** @import { Body, Client, Schema } from "../client/index.js" */

/** @typedef {"ship" | "drone" | "shot" | "rock" | "ice" | "cargo" | "station" | "planet" | "moon" | "star" | "crew" | "trigger" | "plain"} Role */
/** @typedef {"shoot" | "dock" | "tow" | "transfer"} Goal */
/** @typedef {{ points: number, max: number }} Health */

/** @type {ReadonlySet<unknown>} */
const ROLES = new Set(["ship", "drone", "shot", "rock", "ice", "cargo", "station", "planet", "moon", "star", "crew"]);
/** About that of the lightest star. */
const STAR_M3_S2_MIN = 1e19;
/** A body of up to this radius that stops nothing is taken for a shot. */
const SHOT_M_MAX = 0.25;
const NOTICE_CHARACTERS_MAX = 200;

/**
 * @param {unknown} value
 * @param {string} name
 * @returns {unknown}
 */
function field(value, name) {
  return typeof value === "object" && value !== null ? Reflect.get(value, name) : undefined;
}

/** @param {unknown} value */
function isNumeric(value) {
  return typeof value === "number" || typeof value === "bigint";
}

/**
 * @param {Body} body
 * @param {boolean} isOwnShip
 * @returns {Role}
 */
export function roleOf({ components, gravityM3S2, carrier, parts, collider, radiusM }, isOwnShip) {
  const { role } = components;
  if (ROLES.has(role)) return /** @type {Role} */ (role);
  if (collider.isTrigger && !isOwnShip && radiusM > SHOT_M_MAX) return "trigger";
  if (gravityM3S2 !== null) return gravityM3S2 >= STAR_M3_S2_MIN ? "star" : "planet";
  // Only its owner is told of a gait, so any disc that is aboard is taken for a person.
  const isPerson = carrier !== null || (isOwnShip && "stigma-gait" in components);
  if (isPerson && parts.length === 1 && parts[0]?.shape.kind === "circle") return "crew";
  return isOwnShip ? "ship" : collider.massLog2 === null && radiusM <= SHOT_M_MAX ? "shot" : "plain";
}

/**
 * @param {Body} body
 * @returns {Health | null}
 */
export function healthOf({ components: { health } }) {
  if (health === undefined) return null;
  const [points, max] = [field(health, "points"), field(health, "max")];
  return typeof points === "number" && typeof max === "number" && max > 0 ? { points, max } : null;
}

/**
 * The id of the station that holds a ship.
 *
 * @param {Body} body
 */
export function dockOf(body) {
  const station = field(body.components.docked, "station");
  return typeof station === "bigint" ? station : null;
}

/** @param {Client} client */
export function scoreOf({ playerState: { score } }) {
  const [points, kills, deaths] = [field(score, "points") ?? score, field(score, "kills"), field(score, "deaths")];
  const record = isNumeric(kills) && isNumeric(deaths) ? `${kills} won · ${deaths} lost` : "";
  return isNumeric(points) ? { points: Number(points), record } : null;
}

/**
 * Those that the player has met, in a game that has goals.
 *
 * @param {Client} client
 * @returns {unknown[] | null}
 */
export function goalsOf({ playerState: { goals } }) {
  return Array.isArray(goals) ? goals : null;
}

/** @param {Client} client */
export function leadersOf({ nodeState: { leaders } }) {
  const rows = Array.isArray(leaders) ? leaders.filter(Array.isArray) : [];
  return rows.slice(0, 10).map(([name, points]) => ({ name: String(name), points: String(points) }));
}

/**
 * The game's input with its trigger held or not, if all of its controls are flags. The first is the trigger.
 *
 * @param {Schema} schema
 * @returns {((isHeld: boolean) => unknown) | null}
 */
export function triggerOf(schema) {
  const type = schema.resolve(schema.description.input);
  if (type === "bool") return (isHeld) => isHeld;
  const fields = typeof type === "object" && "struct" in type ? type.struct : [];
  if (fields.length === 0 || fields.some(([, type]) => type !== "bool")) return null;
  return (isHeld) => Object.fromEntries(fields.map(([name], at) => [name, isHeld && at === 0]));
}

/**
 * Whether the game has a message of this name.
 *
 * @param {Schema} schema
 * @param {string} wanted
 * @param {"unit" | "text"} content
 */
export function hasMessage(schema, wanted, content = "unit") {
  const type = schema.resolve(schema.description.message);
  const choices = typeof type === "object" && "enum" in type ? type.enum : [];
  return choices.some(([name, type]) => name === wanted && type === content);
}

/**
 * The id of the body that a notice says was destroyed.
 *
 * @param {unknown} notice
 */
export function blastOf(notice) {
  const body = field(field(notice, "Blast"), "body");
  return typeof body === "bigint" ? body : null;
}

/** @param {unknown} notice */
export function killOf(notice) {
  const [victim, killer] = ["victim", "killer"].map((name) => field(field(notice, "Kill"), name));
  return typeof victim === "string" ? { victim, killer: typeof killer === "string" ? killer : null } : null;
}

/**
 * Keeps a right-to-left name from turning its sentence round.
 *
 * @param {string} name
 */
export function isolated(name) {
  return `\u2068${name}\u2069`;
}

/** @param {unknown} notice */
export function wordsOf(notice) {
  const kill = killOf(notice);
  if (kill?.killer) return `${isolated(kill.killer)} destroyed ${isolated(kill.victim)}`;
  if (kill) return `${isolated(kill.victim)} was wrecked`;
  const said = field(notice, "Refused") ?? notice;
  const plain = (/** @type {string} */ _, /** @type {unknown} */ value) =>
    typeof value === "bigint" ? String(value) : value instanceof Map ? [...value] : value;
  return (typeof said === "string" ? said : JSON.stringify(said, plain)).slice(0, NOTICE_CHARACTERS_MAX);
}

/** @param {Body} body */
export function nameOf({ name, components: { callsign } }) {
  return typeof callsign === "string" ? callsign : name;
}

/** @param {Body} body */
export function titleOf(body) {
  const role = roleOf(body, false);
  return nameOf(body) || `${role === "plain" ? "body" : role} #${body.id}`;
}
