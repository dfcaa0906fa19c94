// A phone, upright and on its side. `goals.test.js` and `docking.test.js` play on by touch.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { assertTidy, placeOf } from "./eyes.js";
import { openOn } from "./hands.js";
import { launch, serve, stepsOf } from "./rig.js";

const browser = await launch();
after(() => browser.close());

/** The buoy is heavy, or a stray shot would send it off and the ship would have to chase it. */
const BUOYS = `
  player = { shape.circle = 5, mass = 1e4, position = [0, 0] }
  body = [
    { name = "Buoy", shape.circle = 4, mass = 1e6, position = [45, 25] },
    { name = "Hulk", shape.circle = 30, position = [0, -3000] },
  ]
`;

for (const screen of ["upright", "sideways"]) {
  test(`a phone that is ${screen} plays and watches`, async (t) => {
    const page = await openOn(t, browser, (await serve(t, { "scenario.toml": BUOYS })).url, screen);
    const [step, { hands }] = [stepsOf(t), page];
    // A browser holds a finger's moves back until its next frame.
    const scale = () =>
      page.evaluate(() => new Promise(requestAnimationFrame).then(() => viewer.first.camera.wantedScale));
    await page.playing();

    await step("its help is closed at first, speaks of no keys, covers nothing and closes", async () => {
      await page.hides("#help");
      await hands.click("#show-menu");
      await hands.click("#show-help");
      await page.shows("#help", "Pinch");
      assert.doesNotMatch(await page.innerText("#help"), /mouse|Wheel|Space/);
      await assertTidy(page);
      await hands.click("#close-help");
      await page.hides("#help");
    });

    await step("a tap chooses a target", async () => {
      await page.shows("#reference", "against Hulk");
      await hands.tap(await placeOf(page, "Buoy"));
      await page.shows("#reference", "against Buoy");
    });

    await step("a pinch zooms the picture, and not the page", async () => {
      const before = await scale();
      await hands.pinch(120, 60);
      assert.ok(Math.abs((await scale()) / before - 0.5) < 0.05);
      await hands.pinch(60, 120);
      assert.ok(Math.abs((await scale()) / before - 1) < 0.1);
      assert.equal(await page.evaluate(() => visualViewport.scale), 1);
    });

    await step("a tap straight after a flick is not lost", async () => {
      for (const mode of Array(4).fill(["watch", "play"]).flat()) {
        await hands.pinch(120, 60);
        await hands.pinch(60, 120);
        await hands.click(`#mode-${mode}`);
        await page.until((mode) => viewer.mode === mode, mode);
      }
    });

    await step("watching, a tap follows, a drag pans, and the buttons go from body to body", async () => {
      const following = (name) =>
        page.until((name) => viewer.first.camera.followed(viewer.stay.scene)?.name === name, name);
      await hands.click("#mode-watch");
      await hands.tap(await placeOf(page, "Buoy"));
      await following("Buoy");
      const before = await placeOf(page, "Buoy");
      await hands.stroke([
        { x: 200, y: 150 },
        { x: 280, y: 190 },
      ]);
      const now = await placeOf(page, "Buoy");
      assert.ok(Math.hypot(now.x - before.x - 80, now.y - before.y - 40) < 15, JSON.stringify([before, now]));
      await hands.press("KeyT");
      await following("Hulk");
      await hands.press("Digit0");
      assert.ok((await scale()) < 0.1);
      await hands.press("KeyC");
      await page.until(() => viewer.first.camera.following === "ship" && viewer.first.camera.wantedScale > 1);
      await hands.click("#mode-play");
    });

    await step("one thumb turns and thrusts while the other fires, and lifting them stops both", async () => {
      await hands.thrust({ x: -1, y: -1 });
      await hands.fire(true);
      await page.until(() => {
        const { frame, actors } = viewer.stay.scene;
        return frame.ship.vxMS < -5 && frame.ship.vyMS > 5 && [...actors.values()].some(({ role }) => role === "shot");
      });
      await hands.thrust(null);
      await hands.fire(null);
      await page.until(() => viewer.stay.pilot.helm.forward === 0 && viewer.hands.keys.size === 0);
      await page.holding("KeyX", () => page.shows("#speed", /^0\.\d m/));
    });

    await step("a thumb on the stick's rim is not taken for one on the button beside it", async () => {
      for (const way of [
        { x: 1, y: 0 },
        { x: 0, y: -1 },
      ]) {
        await hands.thrust(way);
        await page.until(() => viewer.hands.stick !== null && viewer.hands.keys.size === 0);
        await hands.thrust(null);
      }
    });

    await step("it still fits a small phone", async () => {
      const size = screen === "upright" ? { width: 320, height: 560 } : { width: 667, height: 320 };
      await page.setViewportSize(size);
      await page.until((width) => innerWidth === width, size.width);
      await assertTidy(page);
    });

    await step("the small buttons slide and reverse", async () => {
      for (const [code, axis, value] of [
        ["KeyQ", "left", 1],
        ["KeyE", "left", -1],
        ["KeyS", "forward", -1],
      ]) {
        await page.holding(code, () =>
          page.until(([axis, value]) => viewer.stay.pilot.helm[axis] === value, [axis, value]),
        );
      }
    });
  });
}
