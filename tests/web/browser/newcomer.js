// A newcomer to the sample game, who does what the page says and goes where its green ring or arrow leads.

import { waitFor } from "./rig.js";

/** What a player could read from the page: its words, the way to the mark, and the ship's drift against it. */
function glance() {
  const [{ ship }, { mark }] = [viewer.stay.scene.frame, viewer.stay.guide];
  const [title, prompt] = ["goal-title", "prompt"].map((id) => document.getElementById(id).textContent);
  if (!ship || !mark) return { title, prompt };
  const way = { x: mark.place.xFrom(ship.place), y: -mark.place.yFrom(ship.place) };
  return { title, prompt, way, drift: { x: ship.vxMS - mark.vxMS, y: mark.vyMS - ship.vyMS } };
}

/** Slow enough to stop within the reach of a dock or a rope. */
const CRUISE_M_S = 22;
/** A smaller error of velocity is left alone. */
const SLACK_M_S = 6;

/** Flies towards the mark until the page shows something. */
async function flyUntil(page, what, isThere) {
  await waitFor(what, async () => {
    const { way, drift, ...words } = await page.evaluate(glance);
    if (isThere(words)) return true;
    const scale = way && CRUISE_M_S / Math.hypot(way.x, way.y);
    const lack = way && { x: way.x * scale - drift.x, y: way.y * scale - drift.y };
    await page.hands.thrust(lack && Math.hypot(lack.x, lack.y) > SLACK_M_S ? lack : null);
  });
  await page.hands.thrust(null);
}

/** Flies to the mark and stops there, until the page offers an act. A pilot who has overshot comes round again. */
function comeAlongside(page, act) {
  return waitFor(`the offer to ${act}`, async () => {
    await flyUntil(page, `word of how to ${act}`, ({ prompt }) => new RegExp(`(to|tap) ${act}`, "i").test(prompt));
    // Any faster, and it might drift out of reach between the offer and the key.
    await page.holding("KeyX", () => page.shows("#speed", /^0\.\d m/));
    return new RegExp(`is in reach: .*${act}`, "i").test(await page.textContent("#prompt"));
  });
}

export async function shoot(page) {
  await page.shows("#goal-title", "Shoot a rock");
  await page.hands.fire(await waitFor("a rock", async () => (await page.evaluate(glance)).way));
  await waitFor("the rock to break", async () => {
    const { title, way } = await page.evaluate(glance);
    if (way) await page.hands.point?.(way);
    return title !== "Shoot a rock";
  });
  await page.hands.fire(null);
}

export async function dock(page) {
  await page.shows("#goal-title", "Dock at the station");
  await comeAlongside(page, "dock");
  await page.hands.press("KeyF");
  await page.shows("#prompt", "Docked at");
}

export async function hook(page) {
  await page.shows("#goal-title", "Tow a rock");
  await page.hands.press("KeyF");
  await comeAlongside(page, "hook");
  await page.hands.press("KeyR");
  await page.shows("#goal-hint", "Pull it gently");
}

export function tow(page) {
  return flyUntil(page, "the station to take the rock", ({ title }) => !title.startsWith("Tow"));
}

export async function transfer(page, meanwhile) {
  await page.shows("#goal-hint", "the green path");
  await page.holding("KeyX", async () => {
    await meanwhile();
    await page.shows("#goal-title", "You have met every goal");
    await page.shows("#speed", /^[0-3]\.\d m/);
  });
}
