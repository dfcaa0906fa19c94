// Developing a scenario in the page: `serve --dev`, and what is shown of joints, triggers and far worlds.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { assertTidy, captionsOf, pixelsAt, placeOf } from "./eyes.js";
import { openOn } from "./hands.js";
import { launch, serve, stepsOf, waitFor } from "./rig.js";

const browser = await launch();
after(() => browser.close());

const scenarioOf = (name, radiusM = 4) => `
  player = { shape.circle = 5, position = [0, 0] }
  kind.buoy.shape.circle = ${radiusM}
  body = [{ name = "${name}", kind = "buoy", position = [0, 40], velocity = [64, 0] }]
`;
const save = (server, text) => writeFileSync(join(server.folder, "scenario.toml"), text);
const tickOf = async (page) => Number((await page.textContent("#dev-tick")).replaceAll(",", ""));
const sees = (page, name) =>
  page.until((name) => [...(viewer.stay?.scene.frame.bodies.values() ?? [])].some((it) => it.name === name), name);

for (const screen of ["desktop", "upright"]) {
  test(`${screen}: --dev follows the file and obeys the page`, async (t) => {
    const server = await serve(t, { "scenario.toml": scenarioOf("first") }, "--dev");
    const [page, step] = [await openOn(t, browser, server.url, screen), stepsOf(t)];
    const act = (code, button) => (screen === "desktop" ? page.hands.press(code) : page.hands.click(button));
    await sees(page, "first");

    await step("a mistake is shown as text, and the universe runs on", async () => {
      save(server, `body = [{ shape.circel = 1, name = "<b>" }]`);
      await page.shows("#dev-mistake", /scenario\.toml:1.*circel.*<b>/s);
      await assertTidy(page);
      const before = await tickOf(page);
      await waitFor("more ticks", async () => (await tickOf(page)) > before);
    });

    await step("a saved file begins again, with a new ship", async () => {
      save(server, scenarioOf("second"));
      await sees(page, "second");
      await page.playing();
      await page.hides("#dev-mistake");
    });

    await step("it pauses, restarts and steps, and the picture is of that very tick", async () => {
      await act("KeyP", "#dev-pause");
      await page.shows("#dev-pause", "Resume");
      await page.hands.click("#dev-restart");
      // The buoy goes a metre in each tick.
      for (const tick of [0, 1, 2]) {
        if (tick > 0) await act("Period", "#dev-step");
        await page.shows("#dev-tick", new RegExp(`^${tick}$`));
        await page.until((tick) => viewer.stay.scene.frame.bodies.get(1n)?.place.xMm === BigInt(1000 * tick), tick);
      }
    });

    await step("it goes on at another speed", async () => {
      await page.selectOption("#dev-speed", "0.25");
      await act("KeyP", "#dev-pause");
      await page.until(() => Math.abs(viewer.stay.client.speed - 0.25) < 0.01);
      await waitFor("more ticks", async () => (await tickOf(page)) > 4);
    });
  });
}

test("--dev leaves a stored universe as it was, and without it a changed kind is warned of", async (t) => {
  const server = await serve(t, { "scenario.toml": scenarioOf("stored") });
  const page = await openOn(t, browser, server.url, "desktop");
  await sees(page, "stored");
  await page.hides("#dev");
  await server.stop();

  save(server, scenarioOf("draft", 9));
  await server.start("--dev");
  await sees(page, "draft");
  await page.shows("#dev", "scenario.toml");
  await server.stop();

  await server.start();
  await sees(page, "stored");
  await page.hides("#dev");
  assert.match(server.child.printed, /ctl apply.*--fresh|--fresh.*ctl apply/);
});

test("tug.toml shows its rope, hinge and trigger, and Inspect has their loads and a legend", async (t) => {
  const tug = readFileSync(new URL("../../../config/scenarios/tug.toml", import.meta.url), "utf8");
  const server = await serve(
    t,
    { "scenario.toml": `${tug}\n[player]\nshape.circle = 2\nposition = [40, -30]` },
    "--dev",
  );
  const order = (order) =>
    fetch(new URL("api/dev", server.url), {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(order),
    });
  await order({ is_paused: true, restart: true });
  await waitFor("the restart", async () => (await server.get("api/dev")).restarts === 1);
  await order({ steps: 32 });
  const page = await openOn(t, browser, server.url, "desktop");
  await page.shows("#dev-tick", /^32$/);
  await page.playing();
  await page.until(() => viewer.stay.client.speed === 0 && viewer.stay.scene.frame.timeTicks === 32);

  const [tugAt, bargeAt, gateAt] = [
    await placeOf(page, "tug"),
    await placeOf(page, "barge"),
    await placeOf(page, "gate"),
  ];
  const rope = await pixelsAt(page, { x: (tugAt.x + bargeAt.x) / 2, y: tugAt.y }, 1);
  assert.ok(
    rope.some(([red, , blue]) => red > 150 && red > blue + 60),
    "no amber rope",
  );
  const hinge = await pixelsAt(page, tugAt, 4);
  assert.ok(Math.max(...hinge[40]) < 40 && hinge.some((it) => Math.min(...it) > 150), "no ring with a dark middle");
  const [inGate] = await pixelsAt(page, gateAt, 0);
  const [inBarge] = await pixelsAt(page, bargeAt, 0);
  assert.ok(inGate[1] < inBarge[1] && inGate[2] > inGate[0] && inGate[0] > inGate[1], `no faint violet: ${inGate}`);

  await page.goto(`${server.url}#operator=${server.operatorToken()}`);
  await page.shows("#body-title", /Body \d/);
  const { x, y } = await placeOf(page, "barge");
  await page.mouse.click(x, y);
  // 30 kN pull 30.05 t, of which the barge is 20.
  await page.shows("#body-state", "rope 2to tug · 20 kN of 500 kN");
  await page.evaluate(() => viewer.first.camera.follow(1n));
  await page.shows("#body-state", /hinge 1to dish · 49\.9 N · [\d.]+ N·m/);
  for (const words of ["zone", "swept box", "impact", "taut rope", "hinge", "trigger"])
    await page.shows("#legend li", words);
  const pictures = await page.locator("#legend canvas").evaluateAll((all) => all.map((it) => it.toDataURL()));
  assert.equal(new Set(pictures).size, pictures.length);

  for (const screen of ["upright", "sideways"]) {
    const phone = await openOn(t, browser, `${server.url}#spectate&operator=${server.operatorToken()}`, screen);
    await phone.shows("#body-state", "to barge · 20 kN");
    await assertTidy(phone);
    await phone.close();
  }
});

test("Inspect lists 32 of a body's joints, and counts the rest", async (t) => {
  const ropes = Array.from({ length: 35 }, (_, at) => `{ type = "rope", bodies = ["#1", "#${at + 2}"] }`);
  const scenario = `
    body = [{ shape.circle = 1 }, { shape.circle = 1, position = [0, 60], repeat = { count = [35, 1], pitch = [3, 0] } }]
    joint = [${ropes}]
  `;
  const server = await serve(t, { "scenario.toml": scenario });
  const page = await openOn(t, browser, `${server.url}#spectate&operator=${server.operatorToken()}`, "desktop");
  await page.shows("#body-state", /rope 32to body 33[^a-z]*Njoints3 more/);
});

test("from the whole system, T goes to the planet and then its moon, near enough to see and each under its own name", async (t) => {
  const page = await openOn(t, browser, (await serve(t, {})).url, "desktop");
  await page.playing();
  await page.until(() => viewer.stay.scene.landmarks.some(({ role }) => role === "star"));
  await page.hands.press("Digit0");
  await page.until(
    () => viewer.first.lens.scale < 1e-8 && viewer.stay.scene.landmarks.every(({ role }) => role !== "station"),
  );
  for (const name of ["Ember", "Cinder"]) {
    await page.hands.press("KeyT");
    await page.until((name) => {
      const { camera, lens } = viewer.first;
      const body = camera.followed(viewer.stay.scene);
      const radiusPx = body?.radiusM * lens.scale;
      return body?.name === name && radiusPx > 4 && radiusPx < 315 && camera.distanceM(body.place) < body.radiusM;
    }, name);
    assert.ok((await captionsOf(page)).includes(name), name);
  }
});
