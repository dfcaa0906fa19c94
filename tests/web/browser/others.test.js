// Each kind of browser plays the sample game, through the client and the viewer that the server serves.

import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { test } from "node:test";

import { CloseCode } from "../../../server/web/client/index.js";
import { chromium, firefox, webkit } from "./drivers.js";
import { serve, waitFor } from "./rig.js";

const PAGE = `<!doctype html>
  <meta charset="utf-8" />
  <link rel="icon" href="data:," />
  <script type="module">
    import { Client } from "./stigma/client/index.js";
    globalThis.Client = Client;
  </script>`;
/** Nothing else is near the ship, so only its helm changes its motion, and there is no station to dock at. */
const SCENARIO = `
  player = { shape.circle = 2, mass = 1000 }
  body = [{ name = "Rock", shape.circle = 6, position = [0, 300], components.role = "rock" }]
`;
const FALLBACK_MS_MAX = 2000;

const until = (tab, check, argument) => waitFor(check, () => tab.evaluate(check, argument));

async function openGame(t, driver, settings = "") {
  const tab = await driver(t);
  const files = { "site/index.html": PAGE, "scenario.toml": SCENARIO, "node.toml": settings };
  const server = await serve(t, files, "--page", "site");
  await tab.goto(server.url);
  await until(tab, () => !!globalThis.Client);
  return { tab, server };
}

/** Leaves, if it has joined before, and joins anew. Gives how long that took, by the page's clock. */
function join(tab, login = {}) {
  return tab.evaluate(async (login) => {
    globalThis.client?.leave();
    const startMs = performance.now();
    globalThis.client = await globalThis.Client.connect(location.origin, { name: "Ada", ...login });
    return performance.now() - startMs;
  }, login);
}

/** The ship as it is drawn, and its speed by the server's own word. */
function look() {
  const { client } = globalThis;
  const { ship, bodies } = client.frame();
  const rock = [...bodies.values()].find((body) => body.name === "Rock");
  if (client.status !== "playing" || !ship || !rock) return null;
  const { vxMmS, vyMmS } = client.motionAt(ship.id, Math.floor(client.tick));
  return {
    id: String(ship.id),
    xM: ship.place.xFrom(rock.place),
    yM: ship.place.yFrom(rock.place),
    speedMS: Math.hypot(vxMmS, vyMmS) / 1000,
    health: ship.components.health,
    rockRole: rock.components.role,
    transport: client.transport,
    hasKeptSeat: client.hasKeptSeat,
  };
}

/** Steers, sends a message and hears the answer. */
async function fly(tab) {
  const start = await until(tab, look);
  await tab.evaluate(() => globalThis.client.steer(1, 0, 0));
  await waitFor("the ship to move", async () => {
    const now = await until(tab, look);
    return now.speedMS > start.speedMS + 5 && Math.hypot(now.xM - start.xM, now.yM - start.yM) > 2;
  });
  await tab.evaluate(() => {
    globalThis.client.steer(0, 0, 0);
    globalThis.client.send("Dock");
  });
  const notices = await until(tab, () => {
    const notices = globalThis.client.takeNotices();
    return notices.length > 0 && notices;
  });
  assert.deepEqual(notices, [{ Refused: "Come within 60 m of a station." }]);
}

/** Plays, resumes on a new connection, and plays on. */
async function play(tab, transport) {
  const first = await until(tab, look);
  assert.deepEqual([first.health, first.rockRole, first.transport], [{ points: 100, max: 100 }, "rock", transport]);
  await fly(tab);

  const status = await tab.evaluate(() => {
    globalThis.client.reconnect();
    return globalThis.client.status;
  });
  assert.equal(status, "resuming");
  const again = await until(tab, look);
  assert.deepEqual([again.id, again.hasKeptSeat, again.transport], [first.id, true, transport]);
  await fly(tab);
}

for (const [name, driver, transport] of [
  ["Chromium", chromium, "webtransport"],
  ["Firefox", firefox, "webtransport"],
  ["WebKit", webkit, "websocket"],
]) {
  test(name, async (t) => {
    const { tab, server } = await openGame(t, driver);

    await t.test(`chooses ${transport}, and plays and resumes over it`, async () => {
      // A busy machine may hold up any one try.
      await waitFor(transport, async () => {
        await join(tab);
        return (await tab.evaluate(() => globalThis.client.transport)) === transport;
      });
      await join(tab, { transport });
      await play(tab, transport);
      assert.deepEqual(await tab.errors(), []);
    });

    if (transport !== "websocket") {
      await t.test("plays and resumes over websocket if it is told to", async () => {
        await join(tab, { transport: "websocket" });
        await play(tab, "websocket");
        assert.deepEqual(await tab.errors(), []);
      });
    }

    await t.test("sends more than a WebSocket's window, and is told why it is sent away", async () => {
      for (const letter of "abcdef") {
        await tab.evaluate(async (letter) => {
          globalThis.client.showOperatorToken(letter.repeat(4000));
          // The client sends at most ten of these a second.
          await new Promise((resolve) => setTimeout(resolve, 200));
        }, letter);
      }
      await fly(tab);
      const error = await tab.evaluate(async () => {
        const login = { transport: "websocket", token: "guess" };
        return globalThis.Client.connect(location.origin, login).catch(({ code, message }) => ({ code, message }));
      });
      assert.equal(error.code, CloseCode.TOKEN);
      assert.match(error.message, /token/);
    });

    await t.test("plays in the viewer with no error", async (t) => {
      await tab.evaluate(() => globalThis.client.leave());
      await tab.goto((await serve(t, {})).url);
      await until(tab, () => document.body.dataset.status === "playing" && !!viewer.stay.scene.frame.ship);
      await tab.keyboard.down("a");
      await until(tab, () => {
        const { client, scene } = viewer.stay;
        return !!scene.frame.ship && client.motionAt(scene.frame.ship.id, Math.floor(client.tick)).spinRadS > 1;
      });
      await tab.keyboard.up("a");
      const colours = await tab.evaluate(() => {
        const canvas = document.querySelector("canvas");
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return new Set(new Uint32Array(data.buffer)).size;
      });
      assert.ok(colours > 100, `the picture has only ${colours} colours`);
      assert.deepEqual(await tab.errors(), []);
    });

    await t.test("keeps its ship when the server stops and comes back", async () => {
      await tab.goto(server.url);
      await until(tab, () => !!globalThis.Client);
      await join(tab);
      const { id } = await until(tab, look);
      await server.stop();
      await until(tab, () => globalThis.client.status === "resuming");
      await server.start();
      assert.equal((await until(tab, look)).id, id);
      await fly(tab);
    });

    await t.test("would have shown an error", async () => {
      await tab.evaluate(() => console.error("on purpose"));
      await waitFor("the error", async () => (await tab.errors()).some((error) => error.includes("on purpose")));
    });
  });
}

test("Chromium plays over WebSocket within 2 s where UDP is blocked", async (t) => {
  const sink = createSocket("udp4").bind(0, "127.0.0.1");
  await once(sink, "listening");
  t.after(() => sink.close());
  let swallowed = 0;
  sink.on("message", () => swallowed++);
  const { tab } = await openGame(t, chromium, `public_address = "127.0.0.1:${sink.address().port}"\nguests = true`);

  // A busy machine may hold up any one try.
  await waitFor("a prompt join", async () => {
    const tookMs = await join(tab);
    t.diagnostic(`it joined in ${Math.round(tookMs)} ms`);
    return tookMs < FALLBACK_MS_MAX;
  });
  assert.ok(swallowed > 0, "WebTransport was never tried");
  await play(tab, "websocket");
});
