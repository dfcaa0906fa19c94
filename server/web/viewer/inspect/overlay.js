// The engine's workings, drawn over the bodies.

import { Captions } from "../draw/captions.js";
import { BAD, GOOD, OWN, WARM } from "../draw/palette.js";
import { scatter } from "../maths.js";
import { bodyCount, figure, speed } from "../units.js";
import { placeOf } from "./findings.js";

/** @import { Lens } from "../draw/lens.js" */
/** @import { Findings, Happening, Zone } from "./findings.js" */

const HAPPENING_S = 1.5;
/** A sweep may last half a minute, and all of them in full would be a thicket. */
const SWEEP_SHOWN_S = 1;
export const BOX_COLOUR = "#5b8cff";
export const COLOURS = { impact: BAD, spawned: GOOD, merged: WARM, split: "#d59bff", dissolved: "#8798b3" };

/**
 * Each box as it is now, and where it will have got to in the camera's frame.
 *
 * @param {Lens} lens
 * @param {Findings} findings
 * @param {number} ageS
 */
export function drawBoxes(lens, { boxes, tick_rate }, ageS) {
  const { context, camera, scale } = lens;
  const [present, coming] = [new Path2D(), new Path2D()];
  for (const { line, half_m, ticks_left } of boxes) {
    const place = placeOf(line, ageS);
    const [x, y, halfX, halfY] = [lens.x(place), lens.y(place), half_m[0] * scale, half_m[1] * scale];
    if (Math.max(halfX, halfY) < 1.5 || Math.max(halfX, halfY) > 20 * lens.radiusPx) continue;
    const aheadS = Math.min(Math.max(ticks_left / tick_rate - ageS, 0), SWEEP_SHOWN_S);
    const dx = (line.velocity_mm_s[0] / 1000 - camera.vxMS) * aheadS * scale;
    const dy = (camera.vyMS - line.velocity_mm_s[1] / 1000) * aheadS * scale;
    present.rect(x - halfX, y - halfY, 2 * halfX, 2 * halfY);
    // The outline of the sweep: the two corners that graze it, and the one that leads.
    const [leadX, leadY] = [dx < 0 ? -halfX : halfX, dy < 0 ? -halfY : halfY];
    coming.moveTo(x + leadX, y - leadY);
    coming.lineTo(x + leadX + dx, y - leadY + dy);
    coming.lineTo(x + leadX + dx, y + leadY + dy);
    coming.lineTo(x - leadX + dx, y + leadY + dy);
    coming.lineTo(x - leadX, y + leadY);
  }
  Object.assign(context, { lineWidth: 1, strokeStyle: `${BOX_COLOUR}70` });
  context.stroke(present);
  context.strokeStyle = `${BOX_COLOUR}30`;
  context.stroke(coming);
}

/**
 * Each zone's box, and the axes and velocity of its frame.
 *
 * @param {Lens} lens
 * @param {Zone[]} zones
 * @param {number} ageS
 */
export function drawZones(lens, zones, ageS) {
  const { context, camera, scale } = lens;
  const captions = new Captions();
  for (const { id, bodies, is_resting, frame, box_offset_m, box_size_m } of zones) {
    const origin = placeOf(frame, ageS);
    const [x, y] = [lens.x(origin), lens.y(origin)];
    const [width, height] = [Math.max(box_size_m[0] * scale, 7), Math.max(box_size_m[1] * scale, 7)];
    const [left, top] = [x + box_offset_m[0] * scale - width / 2, y - box_offset_m[1] * scale - height / 2];
    if (!lens.sees(x, y, width + height)) continue;
    const hue = Math.round(360 * scatter(Number(BigInt.asUintN(24, BigInt(id)))));
    const colour = `hsl(${hue} 90% 72%)`;
    context.beginPath();
    context.rect(left, top, width, height);
    lens.fill(`hsl(${hue} 90% 60% / 0.1)`);
    lens.stroke(colour, 1.3);
    if (width < 24) continue;
    lens.line([
      [x + 16, y],
      [x, y],
      [x, y - 16],
    ]);
    lens.stroke(colour, 2);
    const [vxMS, vyMS] = [frame.velocity_mm_s[0] / 1000, frame.velocity_mm_s[1] / 1000];
    const [dx, dy] = [(vxMS - camera.vxMS) * scale, (camera.vyMS - vyMS) * scale];
    const share = Math.min(1, 80 / Math.hypot(dx, dy));
    lens.line([
      [x, y],
      [x + dx * share, y + dy * share],
    ]);
    lens.stroke(colour);
    const count = `${bodyCount(bodies)}${is_resting ? ", resting" : ""}`;
    const lines = [`zone ${id} · ${count}`, `frame at ${speed(Math.hypot(vxMS, vyMS))}`];
    if (!captions.write(lens, lines, left + width / 2, top - 24, colour)) {
      captions.write(lens, lines, left + width / 2, top + height + 10, colour);
    }
  }
}

/**
 * @param {Lens} lens
 * @param {number} x
 * @param {number} y
 * @param {[number, number]} normal
 * @param {string} colour
 */
export function drawContact(lens, x, y, [nx, ny], colour) {
  lens.line([
    [x - 7 * nx, y + 7 * ny],
    [x + 7 * nx, y - 7 * ny],
  ]);
  lens.stroke(colour, 1.5);
  lens.circle(x, y, 2.5);
  lens.fill(colour);
}

/**
 * @param {Lens} lens
 * @param {Zone[]} zones
 * @param {number} ageS
 */
export function drawContacts(lens, zones, ageS) {
  for (const { frame, box_size_m, contacts } of zones) {
    if (Math.max(...box_size_m) * lens.scale < 12) continue;
    const origin = placeOf(frame, ageS);
    for (const { offset_m, normal } of contacts) {
      drawContact(
        lens,
        lens.x(origin) + offset_m[0] * lens.scale,
        lens.y(origin) - offset_m[1] * lens.scale,
        normal,
        OWN,
      );
    }
  }
}

/**
 * @param {Lens} lens
 * @param {Happening[]} happenings
 * @param {number} nowS
 * @param {number} tickRate
 */
export function drawHappenings(lens, happenings, nowS, tickRate) {
  const captions = new Captions();
  for (const { type, tick, line, normal, impulse_n_s } of happenings.toReversed()) {
    const ageS = nowS - tick / tickRate;
    if (ageS > HAPPENING_S) break;
    const [place, share, colour] = [placeOf(line, ageS), Math.max(ageS, 0) / HAPPENING_S, COLOURS[type]];
    const [x, y] = [lens.x(place), lens.y(place)];
    if (!lens.sees(x, y, 0)) continue;
    lens.context.globalAlpha = 1 - share ** 2;
    if (normal) {
      drawContact(lens, x, y, normal, colour);
    } else {
      lens.circle(x, y, 8 + 22 * (type === "merged" || type === "dissolved" ? 1 - share : share));
      lens.stroke(colour, 1.5);
    }
    captions.write(lens, [normal ? `${figure(impulse_n_s ?? 0)} N·s` : type], x, y + (normal ? 16 : -16), colour);
  }
  lens.reset();
}
