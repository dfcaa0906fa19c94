// What each mark of the inspector means. Each is drawn as it is in the picture.

import { Camera } from "../camera.js";
import { byId, make, sprite } from "../dom.js";
import { drawMark, drawSpan } from "../draw/joints.js";
import { Lens } from "../draw/lens.js";
import { OWN } from "../draw/palette.js";
import { paintTrigger } from "../draw/solid.js";
import { BOX_COLOUR, COLOURS, drawContact } from "./overlay.js";

const SIZE_PX = 22;
const DENSITY = 2;
const MIDDLE_PX = SIZE_PX / 2;

function box() {
  const path = new Path2D();
  path.rect(2.5, 4.5, SIZE_PX - 5, SIZE_PX - 9);
  return path;
}

/** @typedef {(lens: Lens) => void} Painter */

/** @type {(kind: Parameters<typeof drawSpan>[1], lengthPx?: number) => Painter} */
const span =
  (kind, lengthPx = SIZE_PX) =>
  (lens) => {
    lens.enter(0, MIDDLE_PX, 0, 1);
    drawSpan(lens, kind, SIZE_PX, lengthPx);
  };

/** @type {(isSquare: boolean) => Painter} */
const mark = (isSquare) => (lens) => {
  lens.enter(MIDDLE_PX, MIDDLE_PX, 0, 1);
  drawMark(lens, 0, isSquare);
};

/** @type {(colour: string) => Painter} */
const ring = (colour) => (lens) => {
  lens.circle(MIDDLE_PX, MIDDLE_PX, 6);
  lens.stroke(colour, 1.5);
};

/** @type {(colour: string, fill?: string) => Painter} */
const outline =
  (strokeStyle, fillStyle = "#0000") =>
  ({ context }) => {
    Object.assign(context, { strokeStyle, fillStyle });
    context.fill(box());
    context.stroke(box());
  };

/** @type {[string, Painter][]} */
const ENTRIES = [
  ["zone, any colour", outline("hsl(320 90% 72%)", "hsl(320 90% 60% / 0.2)")],
  ["swept box", outline(BOX_COLOUR)],
  ["lasting contact", (lens) => drawContact(lens, MIDDLE_PX, MIDDLE_PX, [0.8, 0.6], OWN)],
  ["impact", (lens) => drawContact(lens, MIDDLE_PX, MIDDLE_PX, [0.8, 0.6], COLOURS.impact)],
  ["zone spawned", ring(COLOURS.spawned)],
  ["zone merged", ring(COLOURS.merged)],
  ["zone split", ring(COLOURS.split)],
  ["zone dissolved", ring(COLOURS.dissolved)],
  ["taut rope", span("rope")],
  ["slack rope", span("rope", 1.25 * SIZE_PX)],
  ["rod", span("rod")],
  ["spring", span("spring", 0.9 * SIZE_PX)],
  ["hinge", mark(false)],
  ["weld", mark(true)],
  ["slider", span("slider")],
  ["trigger", (lens) => paintTrigger(lens, box(), 1)],
];

export function showLegend() {
  const rows = ENTRIES.map(([words, paint]) => {
    const canvas = sprite(SIZE_PX * DENSITY, (context) => paint(new Lens(context, new Camera(1), DENSITY)));
    return make("li", canvas, words);
  });
  byId("legend").replaceChildren(...rows);
}
