// A session against pretend nodes, each of which says just what a test tells it to.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  encodeAudit,
  encodeGameMessage,
  encodePing,
  encodeReport,
  encodeViews,
} from "../../../server/web/client/encode.js";
import { CloseCode, StigmaError } from "../../../server/web/client/index.js";
import { InputBuffer } from "../../../server/web/client/inputs.js";
import { Session } from "../../../server/web/client/session.js";
import { FAR, FULL, TICK_MS, entry, schema, sight, update, welcome } from "./messages.js";

class Stay {
  session = new Session(schema, 30_000);
  nowMs = 0;
  /** By how many ticks the nodes are ahead. */
  skewTicks = 0;
  #updates = 0;

  /** It plays at home, and sees three bodies. */
  static playing() {
    const stay = new Stay();
    const link = stay.dial("home");
    stay.seat(link, 3);
    return [stay, link, stay.session];
  }

  get tick() {
    return Math.floor(this.nowMs / TICK_MS) + this.skewTicks;
  }

  get shown() {
    return [...this.session.frame(this.nowMs).bodies.keys()].map(Number).sort();
  }

  /** Waits for the next connection, which must be to `node`. */
  dial(node) {
    this.nowMs = Math.max(this.nowMs, this.session.dialDueMs);
    const link = this.session.pollDial(this.nowMs);
    assert.equal(link.address?.url ?? "home", node);
    link.onClose = (code) => (link.code = code);
    return link;
  }

  say(link, message) {
    this.session.handleMessage(link, message, this.nowMs);
  }

  point(link, url) {
    this.say(link, { type: "elsewhere", address: { url } });
  }

  /** Bodies at 64 m/s, of which the first is the ship. */
  bring(link, ids) {
    const entered = ids.map((id) => entry(id, BigInt(id), { xMm: BigInt(1000 * this.tick), vxMmS: 64_000 }));
    this.say(link, sight({ tick: this.tick, entered, ship: { id: 1n, handling: null } }));
  }

  seat(link, count) {
    this.say(link, { ...welcome, tick: this.tick });
    this.bring(link, [1, 2, 3].slice(0, count));
  }

  /** Three ticks pass, and an update comes. */
  update(link, inputNumber = 0) {
    this.nowMs += 3 * TICK_MS;
    this.session.handleUpdate(link, update(++this.#updates, this.tick, { inputNumber }), this.nowMs);
  }

  cross(old, node, count) {
    this.point(old, node);
    const link = this.dial(node);
    this.seat(link, count);
    this.update(link);
    assert.equal(this.session.active, link);
    return link;
  }

  end(link, code) {
    this.session.handleEnd(link, new StigmaError("closed", "", code), this.nowMs);
  }

  requests(link) {
    const request = this.session.pollRequest(link, this.nowMs);
    return request ? [request, ...this.requests(link)] : [];
  }
}

test("the old connection plays until the new has the ship and an update, and then the controls move over", () => {
  const [stay, old, session] = Stay.playing();
  session.views = encodeViews([{ centre: "ship", rangeM: 5 }]);
  stay.point(old, "east");
  const link = stay.dial("east");
  assert.deepEqual(stay.requests(link), [session.views]);
  stay.seat(link, 0);
  stay.update(link);
  stay.bring(link, [1, 2, 3]);
  session.moveControls({ helm: FULL }, stay.nowMs);
  const report = (update, inputs) =>
    encodeReport({ receipt: { sights: 2, update, missed: 0 }, inputNumber: inputs.length, inputs });
  assert.deepEqual([session.active, session.pollReport(link, stay.nowMs)], [old, report(1, [])]);

  stay.update(link);
  const held = { tick: 3, lagTicks: 3, helm: FULL, own: new Uint8Array() };
  assert.deepEqual([session.active, session.pollReport(link, stay.nowMs)], [link, report(2, [held])]);
  assert.deepEqual([session.isPlaying, session.handoffs, old.code], [true, 1, CloseCode.STALLED]);
});

test("a body is the same object, and does not jump, when the new node is three ticks off", () => {
  for (const skewTicks of [-3, 3]) {
    const [stay, old, session] = Stay.playing();
    stay.update(old);
    const { ship } = session.frame(stay.nowMs);
    let beforeM = ship.place.xFrom(FAR);
    stay.skewTicks = skewTicks;
    const link = stay.cross(old, "east", 3);
    for (let turn = 0; turn < 60; turn++, stay.update(link, 1)) {
      assert.equal(session.frame(stay.nowMs).ship, ship);
      assert.ok(Math.abs(ship.place.xFrom(FAR) - beforeM - 3) < 0.3);
      beforeM = ship.place.xFrom(FAR);
    }
    stay.say(link, sight({ changes: [{ subject: 1, component: 0, value: Uint8Array.of(4) }] }));
    assert.equal(ship.components.hp, 4);
  }
});

test("bodies stay in view until the new node brings them, or is seen not to", () => {
  const [stay, old] = Stay.playing();
  const middle = stay.cross(old, "east", 1);
  for (let turn = 0; turn < 15; turn++) stay.update(middle);
  const link = stay.cross(middle, "north", 1);
  for (let turn = 0; turn < 15; turn++) stay.update(link);
  assert.deepEqual(stay.shown, [1, 2, 3]);
  stay.bring(link, [2]);
  stay.say(link, sight({ left: [2] }));
  stay.end(old, CloseCode.UNAVAILABLE);
  assert.deepEqual(stay.shown, [1, 3]);
  for (let turn = 0; turn < 22; turn++) stay.update(link);
  assert.deepEqual([stay.shown, stay.session.isPlaying], [[1], true]);
});

test("messages that the new node has not had, and an audit, are sent again", () => {
  const [stay, old, session] = Stay.playing();
  const game = (number) => encodeGameMessage(number, Uint8Array.of(number));
  const send = (number) => session.messages.push(Uint8Array.of(number));
  [1, 2].forEach(send);
  session.audit();
  assert.deepEqual(stay.requests(old), [encodePing(), encodeAudit(), game(1), game(2)]);
  stay.say(old, sight({ messagesConfirmed: 1 }));
  const link = stay.cross(old, "east", 3);
  send(3);
  assert.deepEqual([stay.requests(old), stay.requests(link)], [[], [encodePing(), encodeAudit(), game(2), game(3)]]);
  assert.deepEqual(session.doubts.take(), []);
});

test("each notice is taken once, and a crash or a lost seat puts things in doubt", () => {
  const [stay, old, session] = Stay.playing();
  const tell = (link, tick, numbering, ...all) =>
    stay.say(link, sight({ tick, numbering, notices: all.map((it) => Uint8Array.of(1, it)) }));
  tell(old, 10, { series: 5n, sinceTick: 0, next: 0 }, 1, 2);
  const link = stay.cross(old, "east", 3);
  tell(link, 20, { series: 5n, sinceTick: 0, next: 1 }, 2, 3);
  tell(link, 30, null, 4);
  assert.deepEqual([session.notices.take().map(([it]) => it), session.doubts.take()], [[1, 2, 3, 4], []]);

  session.messages.push(Uint8Array.of(7));
  stay.requests(link);
  stay.end(link, CloseCode.STALLED);
  const again = stay.dial("east");
  stay.say(again, { ...welcome, progress: { ...welcome.progress, stay: 99 } });
  tell(again, 26, { series: 9n, sinceTick: 25, next: 0 }, 5);
  assert.deepEqual(session.doubts.take(), [
    { kind: "message", message: 7 },
    { kind: "notice", notice: Uint8Array.of(4) },
    { kind: "noticesMissed" },
  ]);
});

test("a crash puts only the newest 256 notices in doubt, and only the newest 1,024 doubts are kept", () => {
  const [stay, link, session] = Stay.playing();
  const values = Array.from({ length: 300 }, (_, number) => Uint8Array.of(number >> 8, number & 255));
  const notices = values.map((value) => Uint8Array.of(2, ...value));
  stay.say(link, sight({ tick: 10, numbering: { series: 5n, sinceTick: 0, next: 0 }, notices }));
  stay.say(link, sight({ tick: 11, numbering: { series: 9n, sinceTick: 0, next: 0 } }));
  const inDoubt = values.slice(44).map((notice) => ({ kind: "notice", notice }));
  assert.deepEqual(session.doubts.take(), [...inDoubt, { kind: "noticesMissed" }]);

  const doubts = Array.from({ length: 1030 }, (_, count) => ({ kind: "messagesUndone", count }));
  doubts.forEach((doubt) => session.doubts.push(doubt));
  assert.deepEqual(session.doubts.take(), doubts.slice(6));
});

test("a ship that comes back at once is followed to the node that then replaces the old connection", () => {
  const [stay, old, session] = Stay.playing();
  stay.point(old, "east");
  const east = stay.dial("east");
  stay.point(east, "west");
  const link = stay.dial("west");
  stay.end(old, CloseCode.REPLACED);
  assert.deepEqual([session.isPlaying, east.code], [true, CloseCode.STALLED]);
  stay.seat(link, 1);
  assert.deepEqual([session.active, stay.shown], [link, [1, 2, 3]]);
  stay.end(link, CloseCode.REPLACED);
  assert.equal(session.error.code, CloseCode.REPLACED);
});

test("a ship that crosses again is followed, whichever node says so", () => {
  const [stay, old, session] = Stay.playing();
  stay.point(old, "east");
  const east = stay.dial("east");
  stay.point(old, "east");
  assert.equal(session.dialDueMs, Infinity);
  stay.point(old, "north");
  const north = stay.dial("north");
  stay.seat(north, 3);
  stay.point(north, "south");
  stay.update(north);
  stay.dial("south");
  assert.deepEqual([session.active, east.code], [north, CloseCode.STALLED]);
});

test("a join follows eight redirects, and waits after the second", () => {
  const stay = new Stay();
  let link = stay.dial("home");
  const timesMs = ["a", "b", "a", "b", "a", "b", "a", "b"].map((node) => {
    stay.point(link, node);
    link = stay.dial(node);
    return stay.nowMs;
  });
  assert.deepEqual(timesMs, [0, 0, 50, 150, 300, 500, 750, 1050]);
  stay.point(link, "a");
  assert.ok(stay.session.error.mayPass);
});

test("when both connections fail it resumes, and asks at home every other time", () => {
  const [stay, old, session] = Stay.playing();
  stay.point(old, "east");
  stay.end(stay.dial("east"), CloseCode.UNAVAILABLE);
  assert.ok(session.isPlaying);
  stay.end(old, CloseCode.UNAVAILABLE);
  for (const node of ["east", "east", "home", "east"]) stay.end(stay.dial(node), CloseCode.UNAVAILABLE);
  assert.deepEqual([session.isPlaying, session.error], [false, null]);
  stay.point(stay.dial("home"), "north");
  stay.seat(stay.dial("north"), 3);
  assert.deepEqual([session.isPlaying, session.handoffs], [true, 0]);
});

test("after a loss it asks other nodes for as long as they answer, and now and then its own", () => {
  const [stay, old, session] = Stay.playing();
  stay.say(old, { type: "others", addresses: [{ url: "north" }, { url: "south" }] });
  stay.end(old, CloseCode.UNAVAILABLE);
  session.handleEnd(stay.dial("south"), new StigmaError("unreachable", ""), stay.nowMs);
  for (const node of [...Array(7).fill("north"), "home"]) stay.end(stay.dial(node), CloseCode.UNAVAILABLE);
  stay.point(stay.dial("north"), "standby");
  stay.seat(stay.dial("standby"), 3);
  assert.ok(session.isPlaying);
});

test("a resume sends the taps that were missed and none that the game has had, with the newest helm", () => {
  const inputs = new InputBuffer();
  for (const [forward, own] of [1, 1, 0, 1, 1, 0].entries()) {
    inputs.push({ tick: 1, lagTicks: 0, helm: { forward, left: 0, turn: 0 }, own: Uint8Array.of(own) });
  }
  inputs.restart(1, true, 50);
  const { inputNumber, inputs: sent } = inputs.report({ sights: 0, update: 0, missed: 0 });
  assert.deepEqual([inputNumber, sent.map(({ own }) => own[0])], [4, [0, 1, 0]]);
  assert.ok(sent.every(({ helm }) => helm.forward === 5));
});
