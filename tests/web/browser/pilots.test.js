// Names, tabs, and watching with no ship.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { after, test } from "node:test";

import { assertTidy } from "./eyes.js";
import { openOn } from "./hands.js";
import { launch, open, serve, serveGame, waitFor } from "./rig.js";

const browser = await launch();
after(() => browser.close());

const RANGE = {
  "scenario.toml": `
    player = { shape.circle = 3, mass = 1e4, position = [0, 0] }
    body = [
      { name = "Buoy", shape.circle = 4, position = [0, 60] },
      { shape.circle = 1.5, position = [40, 0], components.role = "rock" },
    ]
  `,
};

async function rename(page, name) {
  await page.fill("#name", name);
  await page.keyboard.press("Enter");
}

const idsOf = (page) => page.evaluate(() => [viewer.stay.client.player, viewer.stay.scene.frame.ship.id]);
const watching = (page, name) =>
  page.until((name) => {
    const { client, scene } = viewer.stay ?? {};
    return (
      client?.isSpectator &&
      !scene.frame.ship &&
      [...scene.frame.bodies.values()].some((it) => !name || it.name === name)
    );
  }, name);

test("a new name keeps the ship and the score, and each tab keeps a name of its own", async (t) => {
  const server = await serve(t, RANGE);
  const first = await open(t, browser, server.url);
  await first.playing();
  await first.keyboard.press("Space");
  await first.shows("#score", /^10$/);
  const ids = await idsOf(first);
  await rename(first, "Zoë");
  await first.shows("#leaders .own", "Zoë10");
  assert.deepEqual(await idsOf(first), ids);

  const second = await open(t, browser, server.url, { beside: first });
  await second.playing();
  await rename(second, "Bob");
  await second.shows("#leaders .own", "Bob");
  await first.reload();
  await first.shows("#leaders .own", "Zoë10");
  assert.deepEqual([await first.inputValue("#name"), await idsOf(first)], ["Zoë", ids]);

  const third = await open(t, browser, server.url, { beside: first });
  await third.shows("#leaders .own", /^Pilot \d+/);
  assert.equal(await third.locator("#leaders li").count(), 3);
});

test("a game that cannot rename asks first, and one that has no spectators lets only its operator watch", async (t) => {
  const server = await serveGame(t, "examples/crews", {});
  const page = await open(t, browser, `${server.url}#name=Ada`);
  await page.playing();
  const ids = await idsOf(page);
  await rename(page, "Eve");
  await page.shows("#question", "loses their ship");
  await page.click("text=Keep flying");
  await waitFor("the old name", async () => (await page.inputValue("#name")) === "Ada");

  await page.click("#swap-role");
  await page.click("#question-yes");
  await page.shows("#feed", /spectator|watch/i);
  assert.deepEqual(await idsOf(page), ids);

  await rename(page, "Eve");
  await page.click("#question-yes");
  await page.until((old) => viewer.stay.client.player !== old, ids[0]);
  await page.close();

  const guest = await open(t, browser, `${server.url}#spectate`);
  await guest.shows("#banner", /spectator|watch/i);
  await guest.goto(`${server.url}#spectate&operator=${server.operatorToken()}`);
  await watching(guest);
  await guest.shows("#phases", "broadphase");
  // A link with a token is for playing, whatever was wished before.
  await guest.goto(`${server.url}#token=`);
  await guest.playing();
});

for (const screen of ["desktop", "upright"]) {
  test(`${screen}: a spectator has no ship, stays one over a reload, joins, and leaves again`, async (t) => {
    const server = await serve(t, RANGE);
    const page = await openOn(t, browser, `${server.url}#spectate&name=Ada`, screen);
    const bodies = (count) => waitFor(`${count} bodies`, async () => (await server.get("api/status")).bodies === count);
    await watching(page, "Buoy");
    await page.reload();
    await watching(page, "Buoy");
    await page.until(() => viewer.mode === "watch" && viewer.first.crowd.drawn === 2);
    await assertTidy(page);
    await bodies(2);

    await page.hands.click("#mode-play");
    await page.playing();
    await bodies(3);
    if (screen !== "desktop") await page.hands.click("#show-menu");
    await page.hands.click("#swap-role");
    await page.hands.click("#question-yes");
    await watching(page, "Buoy");
    await page.hides("#cockpit");
    await assertTidy(page);
    await bodies(2);
  });
}

test("the release's stored universe is served, and its accounts have their ships and scores, and the goals", async (t) => {
  const store = new URL("../../../server/tests/stores/format-1-ember/universe/", import.meta.url);
  const files = readdirSync(store).map((name) => [`stigma-data/universe/${name}`, readFileSync(new URL(name, store))]);
  const settings = "token_keys = 'key'\nlinger_s = 600";
  const server = await serve(t, { ...Object.fromEntries(files), "node.toml": settings, key: "k".repeat(32) });
  const bob = await open(t, browser, `${server.url}#token=${await server.sign("key", "Bob")}`);
  await bob.shows("#prompt", "Docked at Lantern Station");
  await bob.shows("#score", /^30$/);
  assert.deepEqual(await idsOf(bob), [15_812_309_473_961_627_828n, 905n]);
  await bob.close();

  const ada = await open(t, browser, `${server.url}#token=${await server.sign("key", "Ada")}`);
  await ada.shows("#score", /^120$/);
  await ada.shows("#goals", /Goal 1 of 4.*Shoot a rock/s);
  await ada.shows("#reference", "against rock");
});
