// What a player sees of the page: where bodies are, what the picture has in it, and whether its panels fit.

import assert from "node:assert/strict";

import { waitFor } from "./rig.js";

export function zoomEnds(page) {
  return page.until(() => Math.abs(viewer.first.lens.scale / viewer.first.camera.wantedScale - 1) < 1e-3);
}

/** Where a named body is on the page, once the camera has come to rest. */
export async function placeOf(page, name) {
  await zoomEnds(page);
  return page.until(async (name) => {
    const look = () => {
      const { lens, canvas } = viewer.first;
      const body = [...viewer.stay.scene.frame.bodies.values()].find((body) => body.name === name);
      return body && { x: lens.x(body.place), y: lens.y(body.place) + canvas.getBoundingClientRect().top };
    };
    const before = look();
    // A glide goes two thirds of its way in this time, however many frames that is.
    const startMs = await new Promise(requestAnimationFrame);
    while ((await new Promise(requestAnimationFrame)) - startMs < 130);
    const now = look();
    return before && now && Math.hypot(now.x - before.x, now.y - before.y) < 1 && now;
  }, name);
}

/** Waits until more than so many bodies are quiet, or else all of them. None may differ from the server's meanwhile. */
export function auditUntilQuiet(page, count) {
  return waitFor("an exact copy", async () => {
    const { bodies, quiet, wrong } = await page.evaluate(() => viewer.stay.client.audit());
    assert.equal(wrong, 0);
    return count === undefined ? quiet === bodies : quiet > count;
  });
}

/** Fails if any panel or control that is shown runs off the screen, or covers another. */
export async function assertTidy(page) {
  const faults = await page.evaluate(() => {
    const parts =
      "header :is(h1, button), #pilots, #dev, #goals, #feed li, #wreck, #prompt, #cockpit .panel, .touch > *, #help, #inspector";
    const shown = [...document.querySelectorAll(parts)].filter((it) =>
      it.checkVisibility({ visibilityProperty: true }),
    );
    const nameOf = (it) => it.id || it.textContent.trim().split("\n")[0];
    return shown.flatMap((one, at) => {
      const a = one.getBoundingClientRect();
      const isInside = a.left >= 0 && a.top >= 0 && a.right <= innerWidth + 1 && a.bottom <= innerHeight + 1;
      const isCramped = one.matches(".panel") && one.scrollWidth > one.clientWidth + 1;
      const covered = shown.slice(at + 1).filter((other) => {
        const b = other.getBoundingClientRect();
        const overlapPx = Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top);
        return overlapPx > 1 && !one.contains(other);
      });
      return [
        ...(isInside && !isCramped ? [] : [`${nameOf(one)} does not fit`]),
        ...covered.map((it) => `${nameOf(one)} meets ${nameOf(it)}`),
      ];
    });
  });
  assert.deepEqual(faults, []);
}

/** The words that are written on the picture in its next frames. */
export function captionsOf(page) {
  return page.evaluate(async () => {
    const [{ context }, words] = [viewer.first.lens, new Set()];
    context.fillText = (text, ...place) => {
      words.add(text);
      CanvasRenderingContext2D.prototype.fillText.call(context, text, ...place);
    };
    for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
    delete context.fillText;
    return [...words];
  });
}

/** The red, green and blue of each pixel that is within a distance of a place. */
export function pixelsAt(page, place, reachPx) {
  return page.evaluate(
    ([{ x, y }, reachPx]) => {
      const { lens, canvas } = viewer.first;
      const [top, sidePx] = [canvas.getBoundingClientRect().top, 2 * reachPx + 1];
      const { data } = lens.context.getImageData(x - reachPx, y - top - reachPx, sidePx, sidePx);
      return Array.from({ length: data.length / 4 }, (_, at) => [...data.subarray(4 * at, 4 * at + 3)]);
    },
    [place, reachPx],
  );
}

/** Whether the picture has the green of a goal's ring, arrow or path, within a distance of its middle. */
export function hasGreen(page, reachPx) {
  return page.evaluate((reachPx) => {
    const { context, width, height } = viewer.first.lens;
    const { data } = context.getImageData(width / 2 - reachPx, height / 2 - reachPx, 2 * reachPx, 2 * reachPx);
    return data.some((red, at) => at % 4 === 0 && data[at + 1] > red + 60 && data[at + 1] > data[at + 2] + 25);
  }, reachPx);
}
