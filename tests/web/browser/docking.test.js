// Whatever the page offers at a station works, and what would not work is not offered.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";

import { openOn } from "./hands.js";
import { launch, serve } from "./rig.js";

const browser = await launch();
after(() => browser.close());

/** Makes body 1 a station. The game would launch ships beside one that was so from the start, wherever it liked. */
const STATION = `command = [{ tick = 1, body = "#1", components.role = "station" }]`;

async function play(t, scenario, screen = "desktop") {
  const page = await openOn(t, browser, (await serve(t, { "scenario.toml": scenario })).url, screen);
  await page.playing();
  return page;
}

test("a long station's distance is from its side, and the key docks as soon as it is offered", async (t) => {
  // The engine is weak, so that a key that is let go late still leaves the ship slow enough to dock.
  const page = await play(
    t,
    `player = { shape.circle = 3, mass = 1e4, position = [-64, 0], components.handling.acceleration_m_s2 = 2 }
     body = [{ name = "Bar", shape.box = [6, 140], mass = 4e6 }]
     ${STATION}`,
  );
  await page.shows("#range", /^61 m away/);
  assert.equal(await page.textContent("#prompt"), "");
  await page.hands.press("KeyF");
  await page.shows("#feed", "Come within 60 m");
  await page.holding("KeyW", () => page.shows("#speed", /^[1-9]/));
  await page.shows("#prompt", "press F to dock");
  await page.hands.press("KeyF");
  await page.shows("#prompt", "Docked at Bar");
});

for (const [screen, match, dock] of [
  ["desktop", "X", "press F to dock"],
  ["sideways", "Match", "tap Dock"],
]) {
  test(`${screen}: a pilot who had the planet as target stops at a spinning station, and docks twice`, async (t) => {
    const page = await play(
      t,
      `player = { shape.circle = 3, mass = 1e4, position = [-105, 40], components.handling.acceleration_m_s2 = 8 }
       body = [
         { name = "Port", shape.circle = 30, mass = 4e6, spin = 0.4 },
         { name = "Planet", shape.circle = 600, mass = 1, gravity = true, position = [30000, 0], velocity = [0, 88], components.role = "planet" },
       ]
       ${STATION}`,
      screen,
    );
    await page.shows("#reference", "against Port");
    await page.hands.press("KeyT");
    await page.shows("#reference", "against Planet");
    await page.hands.thrust({ x: 1, y: 0 });
    await page.until(() => viewer.stay.scene.frame.ship.vxMS > 16);
    await page.hands.thrust(null);
    await page.shows("#prompt", `Hold ${match} to match its speed`);
    await page.holding("KeyX", () => page.shows("#speed-gauge", /against Port\s+0\.\d m\/s/));
    assert.ok(Math.abs(await page.evaluate(() => viewer.stay.scene.frame.ship.vyMS)) < 1);

    for (let time = 0; time < 2; time++) {
      await page.shows("#prompt", `Port is in reach: ${dock}`);
      await page.hands.press("KeyF");
      await page.shows("#speed-gauge", /against Port\s+0\.0 m\/s\s+docked/);
      await page.hands.press("KeyF");
      await page.shows("#speed-gauge", /0\.\d m\/s\s+\d+ m away/);
    }
    assert.doesNotMatch(await page.textContent("#feed"), /Slow|Come/);
  });
}

test("belt.toml, whose station is only a body, offers no docking and refuses none", async (t) => {
  const belt = readFileSync(new URL("../../../config/scenarios/belt.toml", import.meta.url), "utf8");
  const page = await play(t, `${belt}position = [3800, 130]\nvelocity = [0, 41.909]`);
  await page.until(() => [...viewer.stay.scene.frame.bodies.values()].some(({ name }) => name === "station"));
  await page.shows("#help", "thrust");
  await page.hands.press("KeyF");
  // Messages are answered in order, so a refusal would come before this.
  await page.fill("#name", "Later");
  await page.keyboard.press("Enter");
  await page.shows("#leaders", "Later");
  assert.doesNotMatch(await page.innerText("body"), /dock|Come within|Goal/i);
});
