// A whole client against a pretend WebTransport, on a pretend clock.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers";

import { VERSION, framed } from "../../../server/web/client/encode.js";
import { Client } from "../../../server/web/client/index.js";
import { bytes, golden } from "./golden.js";

const SERVER = "http://play.test";
const STEP_MS = 100;
const ANSWERS = {
  "/api/connect": { version: VERSION, quic: "play.test:4433", webtransport_sha256: "0".repeat(64) },
  "/api/schema": {
    game: { name: "go", version: 1 },
    components: [{ name: "hp", version: 2, type: "u8" }],
    notice: "opaque",
    types: {},
  },
};
/** The golden sight patches a component that a newcomer lacks, so this one has nothing in it. */
const MESSAGES = { ...golden.messages, sight: `01 07 ${"00".repeat(12)}` };
const message = (name) => framed(bytes(MESSAGES[name]));

/** Joins a server that says what the test tells it to, and takes no second connection. */
async function join(t, login) {
  const server = { isUp: true };
  const pair = (name) => ({
    readable: new ReadableStream({ start: (controller) => void (server[name] = controller) }),
    writable: new WritableStream(),
  });
  globalThis.WebTransport = class {
    closed = new Promise(() => {});
    datagrams = pair("datagrams");
    async createBidirectionalStream() {
      const stream = pair("stream");
      for (const name of ["welcome", "sight"]) server.stream.enqueue(message(name));
      server.isUp = false;
      return stream;
    }
    close() {}
  };
  t.after(() => delete globalThis.WebTransport);
  let [nowMs, updates] = [0, 0];
  t.mock.method(performance, "now", () => nowMs);
  t.mock.method(globalThis, "fetch", async (url) => ({ ok: server.isUp, json: () => ANSWERS[url.pathname] }));
  t.mock.timers.enable({ apis: ["setTimeout"] });
  return {
    client: await Client.connect(SERVER, login),
    server,
    pong: () => server.stream.enqueue(message("pong")),
    update: () => server.datagrams.enqueue(Uint8Array.of(++updates, 11, 0, 0, 0, 0, 0)),
    async pass(spanMs, each = () => {}) {
      for (const endMs = nowMs + spanMs; nowMs < endMs; await new Promise(setImmediate)) {
        nowMs += STEP_MS;
        each();
        t.mock.timers.tick(STEP_MS);
      }
    },
  };
}

test("updates keep a connection, and pongs alone do not", async (t) => {
  const { client, pong, update, pass } = await join(t);
  await pass(8000, update);
  assert.equal(client.status, "playing");
  await pass(6000, pong);
  assert.equal(client.status, "resuming");
});

test("a connection whose stream has ended is given up, though updates still come", async (t) => {
  const { client, server, update, pass } = await join(t);
  server.stream.close();
  await pass(1000, update);
  assert.equal(client.status, "resuming");
});

test("an audit that is asked for while resuming fails when the stay ends", async (t) => {
  const { client, pass } = await join(t, { resumeForMs: 1000 });
  client.reconnect();
  let failure = null;
  client.audit().catch((error) => (failure = error));
  await pass(5000);
  assert.deepEqual([client.status, failure?.kind], ["ended", "discovery"]);
});

test("what is no address is explained", async (t) => {
  await join(t);
  for (const address of ["play.test:8080", "play.test", undefined]) {
    await assert.rejects(Client.connect(address), { kind: "discovery", message: /write it like http/ });
  }
});
