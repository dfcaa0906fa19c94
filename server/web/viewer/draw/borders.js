// A cluster's regions, their owners, and what crosses between them.

import { Place } from "../../client/index.js";
import { placeOf } from "../inspect/findings.js";
import { clamp } from "../maths.js";
import { bodyCount } from "../units.js";
import { Captions } from "./captions.js";
import { BAD } from "./palette.js";

/** @import { Region, Regions, Span } from "../regions.js" */
/** @import { Lens } from "./lens.js" */

/** @typedef {{ left: number, right: number, top: number, bottom: number }} Box */

const COLOURS = ["#8fb4ff", "#f2cd82", "#d59bff", "#6ff0b0", "#ff9dc6", "#7fd0e8"];
const MARK_S = 1.5;
/** A side that is out of the picture is put this far out, since a canvas cannot draw to 10^18 pixels. */
const BEYOND_PX = 8;
/** From a border to its owner's name. */
const INSET_PX = 9;
/** A region that shows less than this has no room for its name. */
const NAMED_PX_MIN = 40;
/** How far along a border its names are: clear of the header, and of the ship in the middle. */
const NAME_SHARE = 0.25;

/** @param {number} node */
function colourOf(node) {
  return COLOURS[node % COLOURS.length] ?? BAD;
}

/**
 * @param {Lens} lens
 * @param {Span} across
 * @param {Span} upwards
 * @returns {Box}
 */
function boxOf(lens, [west, east], [south, north]) {
  const x = (/** @type {string | null} */ mm, /** @type {number} */ none) =>
    clamp(mm === null ? none : lens.x(Place.at(BigInt(mm), 0n)), -BEYOND_PX, lens.width + BEYOND_PX);
  const y = (/** @type {string | null} */ mm, /** @type {number} */ none) =>
    clamp(mm === null ? none : lens.y(Place.at(0n, BigInt(mm))), -BEYOND_PX, lens.height + BEYOND_PX);
  return { left: x(west, -Infinity), right: x(east, Infinity), top: y(north, -Infinity), bottom: y(south, Infinity) };
}

/**
 * Each region is outlined just inside its border, so a border shows both its owners' colours.
 *
 * @param {Lens} lens
 * @param {Regions} regions
 * @param {boolean} isSubtle
 */
export function drawBorders(lens, { nodes }, isSubtle) {
  const { context } = lens;
  for (const region of nodes) {
    if (!region.x_mm || !region.y_mm) continue;
    const box = boxOf(lens, region.x_mm, region.y_mm);
    const [width, height] = [box.right - box.left, box.bottom - box.top];
    if (width <= 0 || height <= 0) continue;
    const colour = region.is_up ? colourOf(region.number) : BAD;
    context.globalAlpha = isSubtle && region.is_up ? 0.4 : 0.85;
    context.beginPath();
    context.rect(box.left + 1, box.top + 1, width - 2, height - 2);
    if (!region.is_up) lens.fill(`${BAD}20`);
    context.setLineDash(region.is_up ? [] : [6, 6]);
    lens.stroke(`${colour}a0`);
    context.setLineDash([]);
    context.globalAlpha = isSubtle && region.is_up ? 0.7 : 1;
    if (Math.min(width, height) >= NAMED_PX_MIN) writeName(lens, region, box, colour);
  }
  lens.reset();
}

/**
 * @param {Lens} lens
 * @param {Region} region
 * @param {Box} box
 * @param {string} colour
 */
function writeName(lens, { name, is_up }, { left, right, top, bottom }, colour) {
  const text = is_up ? name : `${name} is down`;
  const [x, y] = [left + (right - left) * NAME_SHARE, top + (bottom - top) * NAME_SHARE];
  if (left > 0) lens.write(text, left + INSET_PX, y, colour, "left");
  if (right < lens.width) lens.write(text, right - INSET_PX, y, colour, "right");
  if (top > 0) lens.write(text, x, top + INSET_PX + 2, colour);
  if (bottom < lens.height) lens.write(text, x, bottom - INSET_PX - 2, colour);
  const fillsView = left <= 0 && top <= 0 && right >= lens.width && bottom >= lens.height;
  if (fillsView && !is_up) lens.write(text, lens.width / 2, y, colour);
}

/**
 * A ring in the colour of the node that has taken over, which coasts with what it took.
 *
 * @param {Lens} lens
 * @param {Regions} regions
 * @param {number} nowS
 * @param {number} tickRate
 * @param {boolean} isSubtle
 */
export function drawHandoffs(lens, { nodes, handoffs }, nowS, tickRate, isSubtle) {
  const captions = new Captions();
  for (const handoff of handoffs) {
    const ageS = nowS - handoff.tick / tickRate;
    if (Math.abs(ageS) > MARK_S) continue;
    const [place, share, colour] = [placeOf(handoff, ageS), Math.max(ageS, 0) / MARK_S, colourOf(handoff.to)];
    const [x, y] = [lens.x(place), lens.y(place)];
    if (!lens.sees(x, y, 0)) continue;
    lens.context.globalAlpha = (isSubtle ? 0.5 : 1) * (1 - share ** 2);
    lens.circle(x, y, 12 + 24 * share);
    lens.stroke(colour, 1.5);
    const name = nodes.find(({ number }) => number === handoff.to)?.name ?? "a node that has left";
    if (!isSubtle) captions.write(lens, [`${bodyCount(handoff.bodies)} to ${name}`], x, y - 44, colour);
  }
  lens.reset();
}
