// The choice of a transport, and the WebSocket's own rules, against pretend ones on a pretend clock.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";

import { openCarrier } from "../../../server/web/client/carrier.js";
import { addressOf, socketUrl } from "../../../server/web/client/discovery.js";
import { CloseCode } from "../../../server/web/client/index.js";

const HOME = "http://play.test/game/";
const ADDRESS = addressOf("play.test:4433", "0".repeat(64));
const BOTH = ["webtransport", "websocket"];
const STEP_MS = 50;

/** Each transport opens or fails after that many milliseconds, or else never answers. */
function pretend(t, { webtransport = {}, websocket = {} }) {
  const made = {};
  const settle = ({ opensMs, failsMs }, open, fail) => {
    if (opensMs !== undefined) setTimeout(open, opensMs);
    if (failsMs !== undefined) setTimeout(fail, failsMs);
  };
  globalThis.WebTransport = class {
    ready = new Promise((resolve, reject) => settle(webtransport, resolve, reject));
    closed = new Promise(() => {});
    constructor() {
      made.webtransport = this;
    }
    close() {
      this.isClosed = true;
    }
  };
  globalThis.WebSocket = class extends EventTarget {
    static OPEN = 1;
    readyState = 1;
    bufferedAmount = 0;
    sent = [];
    constructor(url) {
      super();
      made.websocket = Object.assign(this, { url });
      settle(
        websocket,
        () => this.emit("open"),
        () => this.emit("close", { code: 1006 }),
      );
    }
    emit(type, fields) {
      this.dispatchEvent(Object.assign(new Event(type), fields));
    }
    send(packet) {
      this.sent.push(packet);
    }
    close() {
      this.isClosed = true;
    }
  };
  t.after(() => ["WebTransport", "WebSocket"].forEach((name) => delete globalThis[name]));
  t.mock.timers.enable({ apis: ["setTimeout"] });
  return made;
}

/** Gives the carrier or the error, and how long it took. */
async function open(t, transports) {
  let [outcome, tookMs] = [null, 0];
  const note = (it) => (outcome = it);
  openCarrier(transports, ADDRESS, HOME).then(note, note);
  for (await setImmediate(); !outcome; await setImmediate()) {
    assert.ok((tookMs += STEP_MS) < 20_000, "it never ends");
    t.mock.timers.tick(STEP_MS);
  }
  return { outcome, tookMs };
}

for (const [what, webtransport, winner, expectedMs] of [
  ["answers at once", { opensMs: 100 }, "webtransport", 100],
  ["is slow", { opensMs: 1000 }, "webtransport", 1000],
  ["is refused", { failsMs: 100 }, "websocket", 200],
  ["never answers", {}, "websocket", 1200],
]) {
  test(`where WebTransport ${what}, ${winner} is taken after ${expectedMs} ms`, async (t) => {
    const made = pretend(t, { webtransport, websocket: { opensMs: 100 } });
    const { outcome, tookMs } = await open(t, BOTH);
    assert.deepEqual([outcome.transport, tookMs], [winner, expectedMs]);
    for (const [name, it] of Object.entries(made)) assert.equal(!it.isClosed, name === winner, name);
  });
}

for (const [what, websocket, closedMs] of [
  ["once it has opened", { opensMs: 500 }, 400],
  ["after 5 s if it never opens", {}, 5000],
]) {
  test(`a WebSocket that has lost the race is closed ${what}`, async (t) => {
    const made = pretend(t, { webtransport: { opensMs: 700 }, websocket });
    assert.equal((await open(t, BOTH)).outcome.transport, "webtransport");
    for (const [ms, isClosed] of [
      [closedMs - 1, false],
      [1, true],
    ]) {
      t.mock.timers.tick(ms);
      await setImmediate();
      assert.equal(!!made.websocket.isClosed, isClosed);
    }
  });
}

test("where neither opens, the error says what became of each", async (t) => {
  pretend(t, { websocket: { failsMs: 50 } });
  const { outcome } = await open(t, BOTH);
  assert.equal(outcome.kind, "unreachable");
  assert.match(outcome.message, /blocking UDP; no WebSocket .* ws:\/\/play.test\/game\/api\/socket$/);
});

async function openSocket(t) {
  const made = pretend(t, { websocket: { opensMs: 0 } });
  return { carrier: (await open(t, ["websocket"])).outcome, socket: made.websocket };
}

test("the stream waits for credit, and datagrams are dropped and never wait", async (t) => {
  const { carrier, socket } = await openSocket(t);
  carrier.read(assert.fail, assert.fail);
  for (let count = 0; count < 4; count++) await carrier.sendMessage(new Uint8Array(4092));
  const waiting = carrier.sendMessage(Uint8Array.of(8));
  await carrier.sendDatagram(Uint8Array.of(9));
  socket.bufferedAmount = 1 << 20;
  await carrier.sendDatagram(Uint8Array.of(10));
  socket.emit("message", { data: Uint8Array.of(2).buffer });
  await waiting;
  assert.deepEqual(socket.sent.slice(4), [Uint8Array.of(1, 9), Uint8Array.of(0, 8)]);
});

test("a packet of an unknown kind breaks the protocol, and a close has its code and its whole reason", async (t) => {
  const { carrier, socket } = await openSocket(t);
  const reading = carrier.read(assert.fail, assert.fail);
  socket.emit("message", { data: Uint8Array.of(7).buffer });
  await assert.rejects(reading, { kind: "protocol" });
  socket.emit("message", { data: "why ".repeat(100) });
  socket.emit("close", { code: 4000 + CloseCode.FULL });
  const { kind, code, message } = await carrier.closed;
  assert.deepEqual([kind, code, message], ["closed", CloseCode.FULL, "why ".repeat(100)]);
});

test("a node is reached by its URL or a path at home, but never with less security", () => {
  const reach = (home, httpUrl) => socketUrl({ ...ADDRESS, httpUrl }, home);
  assert.equal(reach("https://play.test/east/", "/west"), "wss://play.test/west/api/socket");
  assert.equal(reach("http://play.test:81", "https://west.test"), "wss://west.test/api/socket");
  assert.throws(() => reach("https://play.test", "http://west.test"), /public_url/);
  assert.throws(() => reach("http://play.test", "ftp://west.test"), /malformed/);
});
