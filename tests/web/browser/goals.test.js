// The sample game's first minutes: its goals, and the loss of a ship.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";

import { assertTidy, hasGreen } from "./eyes.js";
import { SCREENS, openOn } from "./hands.js";
import { dock, hook, shoot, tow, transfer } from "./newcomer.js";
import { launch, serve, waitFor } from "./rig.js";

const browser = await launch();
after(() => browser.close());

/** The sample game's system with no belt or drones to leave anything to chance, and with its moon near. */
const QUIET = `
  node.components.upkeep.rocks = 1
  kind.rock.shape.circle = 4
  kind.world = { gravity = true, components.role = "planet" }
  body = [
    { name = "Ember", kind = "world", shape.circle = 600, mass = 1.5e17 },
    { name = "Cinder", kind = "world", shape.circle = 120, mass = 1e14, position = [4039, 1474], velocity = [-16.55, 45.33], components.role = "moon" },
    { name = "Lantern", shape.circle = 20, mass = 4e6, position = [3000, 0], velocity = [0, 57.768], spin = 0.15, components.role = "station" },
  ]
`;

test("on any screen a new page has a goal, with a rock ringed or pointed to, and nothing covers anything", async (t) => {
  const server = await serve(t, {});
  for (const screen of Object.keys(SCREENS)) {
    const page = await openOn(t, browser, server.url, screen);
    await page.shows("#goals", /Goal 1 of 4.*Shoot a rock.*green ring/s);
    await page.shows("#goal-hint", screen === "desktop" ? "left mouse button" : "Hold Fire");
    await page.shows("#reference", "against rock");
    await page.shows("#range", /^1?\d?\d m away/);
    await waitFor("the ring or the arrow", () => hasGreen(page, 220));
    await assertTidy(page);
    await page.hands.click("#close-goals");
    await page.hides("#goals");
    await page.shows("#reference", "against Lantern Station");
    await page.click("#mode-watch");
    await assertTidy(page);
    // Another pilot's ship is green too.
    await page.evaluate(() => viewer.stay.client.leave());
    await page.close();
  }
});

// Most of their time is spent in waiting for the ship.
describe("a newcomer who does as the page says meets all four goals", { concurrency: true }, () => {
  for (const screen of ["desktop", "upright"]) {
    test(screen, async (t) => {
      const page = await openOn(t, browser, (await serve(t, { "scenario.toml": QUIET })).url, screen);
      await shoot(page);
      await page.shows("#feed", "✓ Shoot a rock");
      await dock(page);
      await assertTidy(page);
      await hook(page);
      assert.deepEqual(await page.evaluate(() => viewer.stay.scene.frame.ship.joints.map(({ kind }) => kind)), [
        "rope",
      ]);
      await tow(page);
      await transfer(page, async () => {
        await page.shows("#goal-hint", /On course · \d+ s to go/);
        await page.locator("#route-map").waitFor();
        // On course there is no arrow of a burn, and the arrow to the moon is further out.
        assert.ok(await hasGreen(page, 60), "the path is not drawn");
        await assertTidy(page);
      });
      await page.shows("#goal-marks", "● ● ● ●");
      await page.shows("#reference", "against Cinder");
      await page.shows("#score", /^(1[6-9]|2\d)0$/);
    });
  }
});

test("a crash is told as a loss with its cause, the camera stays at the wall, and a new ship comes", async (t) => {
  const scenario = `
    player = { shape.circle = 1.2, mass = 1000, position = [0, 0] }
    body = [{ name = "Wall", shape.circle = 5000, mass = 1e12, position = [5150, 0] }]
  `;
  const page = await openOn(t, browser, (await serve(t, { "scenario.toml": scenario })).url, "sideways");
  await page.playing();
  await page.hands.thrust({ x: 1, y: 0 });
  // A new ship comes in 3 s, so all is read at once.
  const [words, prompt, cameraMS] = await page.until(() => {
    const [wreck, prompt] = ["wreck", "prompt"].map((id) => document.getElementById(id));
    return (
      wreck.checkVisibility({ visibilityProperty: true }) && [
        wreck.innerText,
        prompt.textContent,
        viewer.first.camera.vxMS,
      ]
    );
  });
  await assertTidy(page);
  await page.hands.thrust(null);
  assert.match(words, /Your ship was destroyed.*It crashed into .?Wall/s);
  assert.ok(prompt === "" && Math.abs(cameraMS) < 1, `${prompt} at ${cameraMS} m/s`);
  await page.playing();
  await page.hides("#wreck");
  assert.match(await page.textContent("#record"), /1 lost/);
});
