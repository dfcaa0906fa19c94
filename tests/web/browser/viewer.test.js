// The viewer, used as a player would. `viewer` in the page is only read.

import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { auditUntilQuiet, placeOf, zoomEnds } from "./eyes.js";
import { openOn } from "./hands.js";
import { launch, open, serve, start, stepsOf, waitFor } from "./rig.js";

const browser = await launch();
after(() => browser.close());

/** Past 2^53 mm and at 30 km/s: a station, where ships start; asteroids and debris round it; and a far planet. */
const RANGE = `
  kind.here = { position = ["9000000000000000001 mm", 0], velocity = [0, 30000] }
  kind.rock = { shape.circle = 6, mass = 1e6, components.role = "rock" }
  kind.ice = { shape.circle = 0.5, components.role = "ice" }
  player = { shape.circle = 1.2, mass = 1000 }
  body = [
    { name = "Port", kind = "here", shape.circle = 20, mass = 1e7, components.role = "station" },
    { name = "Planet", position = [9.00001e15, 0], shape.circle = "6000 km", components.role = "planet" },
  ]
  field = [
    { kind = "rock", count = 24, position = [9e15, 0], velocity = [0, 30000], area.ring = [150, 190] },
    { kind = "ice", count = 600, position = [9e15, 0], velocity = [0, 30000], area.ring = [1500, 3000] },
  ]
`;

/** A stretch of network that can be cut. */
async function relay(t) {
  const [socket, peers] = [createSocket("udp4").bind(0, "127.0.0.1"), new Map()];
  await once(socket, "listening");
  const link = { port: socket.address().port, serverPort: 0, isCut: false };
  socket.on("message", (packet, { port }) => {
    if (!peers.has(port)) {
      const back = (answer) => link.isCut || socket.send(answer, port, "127.0.0.1");
      peers.set(port, createSocket("udp4", back).bind(0, "127.0.0.1"));
    }
    if (!link.isCut) peers.get(port).send(packet, link.serverPort, "127.0.0.1");
  });
  t.after(() => [socket, ...peers.values()].forEach((it) => it.close()));
  return link;
}

/** Where a named body is from the port, in metres, and how fast it moves from it. */
function fromPort(name) {
  const [port, body] = ["Port", name].map((it) =>
    [...viewer.stay.scene.frame.bodies.values()].find((b) => b.name === it),
  );
  return (
    body && {
      x: body.place.xFrom(port.place),
      y: body.place.yFrom(port.place),
      speed: Math.hypot(body.vxMS - port.vxMS, body.vyMS - port.vyMS),
    }
  );
}

/** Clicks on a body that may be moving. */
async function click(page, name) {
  await zoomEnds(page);
  const at = await page.until((name) => {
    const { lens } = viewer.first;
    const { place } = [...viewer.stay.scene.frame.bodies.values()].find((body) => body.name === name);
    return lens.sees(lens.x(place), lens.y(place), -60) && [lens.x(place), lens.y(place)];
  }, name);
  await page.mouse.click(...at);
}

test("a newcomer joins, flies, fights, looks round and outlasts a broken network", async (t) => {
  const link = await relay(t);
  const settings = `public_address = "127.0.0.1:${link.port}"\nguests = true\nlinger_s = 600`;
  const server = await serve(t, { "scenario.toml": RANGE, "node.toml": settings });
  link.serverPort = Number(/quic=127.0.0.1:(\d+)/.exec(server.child.printed)[1]);
  const NAME = "<img src=x onerror=alert(1)>";
  // A WebSocket would go round the relay, and needs no certificate.
  const before = (page) => page.addInitScript(() => delete window.WebSocket);
  const page = await openOn(t, browser, `${server.url}#name=${encodeURIComponent(NAME)}`, "desktop", { before });
  const step = stepsOf(t);
  const seen = (name) => page.evaluate(fromPort, name);
  const shipId = () => page.evaluate(() => viewer.stay.scene.frame.ship.id);

  await step("it joins, exactly where the server says, under a name that stays text", async () => {
    await page.playing();
    await page.shows("#leaders", NAME);
    assert.equal(await page.locator("#leaders img").count(), 0);
    await page.shows("#help", "thrust");
    await page.shows("#hull", "100");
    await page.until(() => viewer.stay.client.roundTripMs > 0 && viewer.stay.scene.frame.bodies.size === 626);
    assert.equal(
      await page.evaluate(() => viewer.stay.scene.frame.bodies.get(1n).place.xMm),
      9_000_000_000_000_000_001n,
    );
  });

  await step("it docks, and undocks", async () => {
    await page.shows("#prompt", "press F to dock");
    await page.keyboard.press("f");
    await page.shows("#prompt", "Docked at Port");
    await page.keyboard.press("f");
    await page.shows("#prompt", "press F to dock");
  });

  await step(
    "it aims with the mouse and shoots an asteroid, sees the shot, the hit and the blast, and scores",
    async () => {
      await page.evaluate(() => {
        const note = () => {
          const { actors, bursts } = viewer.stay.scene;
          for (const { role, kind } of [...actors.values(), ...bursts]) window.witnessed.add(kind ?? role);
          requestAnimationFrame(note);
        };
        window.witnessed = new Set();
        note();
      });
      const { id, angleRad } = await page.evaluate(() => {
        const { actors, frame } = viewer.stay.scene;
        const offM = ({ place }) => [place.xFrom(frame.ship.place), place.yFrom(frame.ship.place)];
        const rocks = [...actors.values()].filter((it) => it.role === "rock").map((it) => it.body);
        const [nearest] = rocks.sort((a, b) => Math.hypot(...offM(a)) - Math.hypot(...offM(b)));
        return { id: nearest.id, angleRad: Math.atan2(...offM(nearest).reverse()) };
      });
      await page.mouse.move(560 + 200 * Math.cos(angleRad), 315 - 200 * Math.sin(angleRad));
      await page.mouse.down();
      await page.until((id) => !viewer.stay.scene.frame.bodies.has(id), id);
      await page.mouse.up();
      await page.shows("#score", /^[1-9]/);
      await page.until(() => ["shot", "hit", "blast"].every((it) => window.witnessed.has(it)));
    },
  );

  await step("it thrusts, with its speed shown against the station, and stops again", async () => {
    await page.shows("#reference", "against Port");
    const before = await seen(NAME);
    await page.holding("w", () => waitFor("speed", async () => (await seen(NAME)).speed > 10));
    await page.shows("#speed", /^[1-9]\d+\.\d m\/s/);
    await page.holding("x", () => page.shows("#speed", /^0\.\d m\/s/));
    const now = await seen(NAME);
    assert.ok(Math.hypot(now.x, now.y) > Math.hypot(before.x, before.y) + 2);
  });

  await step("the keyboard turns and fires", async () => {
    await page.holding("a", () => page.until(() => viewer.stay.scene.frame.ship.spinRadS > 2));
    await page.until(() => [...viewer.stay.scene.actors.values()].every((it) => it.role !== "shot"));
    await page.holding("Space", () =>
      page.until(() => [...viewer.stay.scene.actors.values()].some((it) => it.role === "shot")),
    );
  });

  await step("it sees a bot's ship move", async (t) => {
    start(t, "stigma-client-sim", [server.url, "--clients", "1", "--duration", "5m"]);
    const name = await page.until(
      (own) => viewer.stay.scene.landmarks.find((it) => it.role === "ship" && it.body.name !== own)?.body.name,
      NAME,
    );
    const first = await seen(name);
    await waitFor("the bot to move", async () => {
      const now = await seen(name);
      return now && Math.hypot(now.x - first.x, now.y - first.y) > 10;
    });
  });

  await step("it zooms out until the server culls the debris, beside a second view that keeps it", async () => {
    const ice = () =>
      page.evaluate(() => [...viewer.stay.scene.actors.values()].filter((it) => it.role === "ice").length);
    assert.ok((await ice()) > 500);
    await page.keyboard.press("2");
    await page.mouse.move(300, 300);
    await page.mouse.wheel(0, 5000);
    await waitFor("the debris to go", async () => (await ice()) === 0);
    await page.until(() => viewer.stay.scene.landmarks.some((it) => it.body.name === "Planet"));
    await page.keyboard.press("v");
    await page.mouse.move(840, 300);
    await page.mouse.wheel(0, 500);
    await page.until(() => viewer.second.crowd.drawn > 300 && viewer.first.crowd.drawn === 0);
    await page.keyboard.press("v");
    await page.keyboard.press("1");
  });

  await step("it says that it is reconnecting, and comes back to the same ship under a new certificate", async () => {
    const [ship, hash] = [await shipId(), (await server.get("api/connect")).webtransport_sha256];
    const other = await serve(t, { "scenario.toml": "\n" });
    link.isCut = true;
    await page.shows("#banner", "Reconnecting");
    const file = (folder) => join(folder, "stigma-data/certificate.pem");
    writeFileSync(file(server.folder), readFileSync(file(other.folder)));
    await waitFor("the new certificate", async () => (await server.get("api/connect")).webtransport_sha256 !== hash);
    link.isCut = false;
    await page.playing();
    assert.deepEqual([await shipId(), await page.evaluate(() => viewer.stay.client.hasKeptSeat)], [ship, true]);
    await page.until(() => viewer.stay.scene.frame.bodies.size > 500);
    await auditUntilQuiet(page, 500);
  });

  await step("a reload keeps the ship and the score", async () => {
    const ship = await shipId();
    await page.reload();
    await page.playing();
    assert.equal(await shipId(), ship);
    await page.shows("#score", /^[1-9]/);
  });

  await step("it comes back by itself after a clean restart, to the same ship and score", async () => {
    const before = [await shipId(), await page.textContent("#score")];
    await server.stop();
    await page.shows("#banner", "The server is restarting");
    await server.start();
    await page.playing();
    assert.deepEqual([await shipId(), await page.textContent("#score")], before);
    await page.holding("d", () => page.until(() => viewer.stay.scene.frame.ship.spinRadS < -2));
  });
});

test("only an operator can inspect: zones, boxes, a clicked body and the tick's phases", async (t) => {
  const server = await serve(t, {});
  const page = await open(t, browser, server.url);
  await page.playing();
  await page.keyboard.press("3");
  await page.fill("#operator-token", "a guess");
  await page.keyboard.press("Enter");
  await page.shows("#inspector-error", "needs the operator's token");
  assert.equal(await page.evaluate(() => viewer.inspector.findings), null);

  await page.goto(`${server.url}#operator=${server.operatorToken()}`);
  await page.shows("#phases", "broadphase");
  await page.shows("#game-times", "system drones");
  assert.equal(page.url(), server.url);
  await page.mouse.move(400, 300);
  await page.mouse.wheel(0, 400);
  await page.until(
    () => viewer.inspector.findings?.zones.some((it) => it.bodies >= 4) && viewer.inspector.findings.boxes.length > 1,
  );
  await waitFor("the station's state", async () => {
    await click(page, "Lantern Station");
    return page
      .until(
        () =>
          viewer.inspector.findings?.body?.id === String(viewer.first.camera.followed(viewer.stay.scene)?.id) &&
          viewer.inspector.findings.body,
      )
      .then((body) => body.name === "Lantern Station");
  });
  await page.shows("#body-state", /4,000,000 kg.*"station"/);
});

test("a zoom into a speck of a world arrives at it, and the cockpit's stops short of the hull", async (t) => {
  const scenario = `
    player = { shape.circle = 3, position = ["1 au", 0] }
    body = [
      { name = "Sun", shape.circle = 7e8, mass = 2e30, gravity = true },
      { name = "Speck", shape.circle = 600, mass = 1e13, gravity = true, position = [-1e11, 3e10] },
    ]
  `;
  const page = await open(t, browser, (await serve(t, { "scenario.toml": scenario })).url);
  await page.playing();
  await page.mouse.move(560, 200);
  await page.mouse.wheel(0, -5000);
  await page.until(() => Math.abs(3 * viewer.first.lens.scale - 140) < 1);

  await page.until(() => viewer.stay.scene.frame.bodies.size === 3);
  await page.keyboard.press("0");
  await page.until(() => Math.abs(viewer.first.lens.x(viewer.stay.scene.frame.bodies.get(1n).place) - 560) < 1);
  const { x, y } = await placeOf(page, "Speck");
  await page.mouse.move(x + 3, y - 3);
  await page.mouse.wheel(0, -4500);
  await page.until(() => {
    const { lens, camera } = viewer.first;
    const { place, radiusM } = viewer.stay.scene.frame.bodies.get(2n);
    return radiusM * lens.scale > 20 && camera.distanceM(place) < radiusM;
  });
});

test("a plain scene's drift is not the ship's speed, and a bad name does not cost the ship", async (t) => {
  const scenario = `body = [{ name = "Buoy", shape.circle = 2, velocity = [0, 30000] }]`;
  const page = await open(t, browser, (await serve(t, { "scenario.toml": scenario })).url);
  await page.playing();
  await page.shows("#reference", "against Buoy");
  await page.shows("#speed", /^0\.\d m\/s/);

  const player = await page.evaluate(() => viewer.stay.client.player);
  await page.fill("#name", "é".repeat(33));
  await page.keyboard.press("Enter");
  assert.match(await page.locator("#name").evaluate((box) => box.validationMessage), /at most 64 bytes/);
  assert.deepEqual(await page.evaluate(() => [viewer.stay.client.status, viewer.stay.client.player]), [
    "playing",
    player,
  ]);
});
