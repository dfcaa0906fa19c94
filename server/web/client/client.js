// A player on a server, for a game's own loop to call.

import { availableTransports, openCarrier } from "./carrier.js";
import { Connection } from "./connection.js";
import { defer } from "./deferred.js";
import { discover, fetchSchema } from "./discovery.js";
import {
  KEY_BYTES,
  checkGameMessage,
  demand,
  encodeHello,
  encodeOperator,
  encodeViewBodies,
  encodeViews,
} from "./encode.js";
import { CloseCode, StigmaError } from "./error.js";
import { clamp, round } from "./motion.js";
import { Session } from "./session.js";

/** @import { Transport } from "./carrier.js" */
/** @import { Label } from "./decode.js" */
/** @import { Deferred } from "./deferred.js" */
/** @import { Hello, View } from "./encode.js" */
/** @import { Link } from "./link.js" */
/** @import { Stepper } from "./predict.js" */
/** @import { Schema } from "./schema.js" */

/**
 * @typedef {object} Login
 * @property {string} [name] What others see, unless the token gives a name. At most 64 bytes.
 * @property {string} [token] A JWT from the game's backend. With none the player is a guest.
 * @property {Label} [game] The only game, and version, that the client can play.
 * @property {Uint8Array} [key] An earlier client's `key`, to take up its seat after a reload.
 * @property {number} [resumeForMs] How long to keep trying after a lost connection; 30 s by default.
 * @property {Transport} [transport] The only one to use. By default a WebSocket takes over within 2 s if WebTransport fails.
 * @property {boolean} [spectate] To watch with no ship, if the game allows it. With the operator's as `token`, it always may.
 */

/** @typedef {"playing" | "resuming" | "ended"} Status */

const INPUT_BYTES_MAX = 48;

/** Make one with {@link Client.connect}. No method waits, other than that and `audit`. */
export class Client {
  #server;
  #hello;
  #transports;
  #session;
  /** @type {WeakMap<Link, { connection: Connection, quic: string }>} */
  #connections = new WeakMap();
  /** @type {Deferred<void>} */
  #joined = defer();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @private
   * @param {string | URL} server
   * @param {Hello} hello
   * @param {Schema} schema
   * @param {number} resumeForMs
   * @param {Transport[]} transports
   */
  constructor(server, hello, schema, resumeForMs, transports) {
    this.#transports = transports;
    this.#server = server;
    this.#hello = hello;
    this.#session = new Session(schema, resumeForMs);
  }

  /**
   * Joins, and resolves once the first bodies are in view. It rejects with a `StigmaError`, or with a
   * `RangeError` for a login that no server takes.
   *
   * @param {string | URL} server Its HTTP address, such as `https://play.example`.
   * @param {Login} login
   * @returns {Promise<Client>}
   */
  static async connect(
    server,
    { name = "", token, game, key, resumeForMs = 30_000, transport, spectate = false } = {},
  ) {
    const transports = availableTransports().filter((it) => it === (transport ?? it));
    if (transports.length === 0) {
      const isInsecure = transport === "webtransport" && globalThis.isSecureContext === false;
      const why = `there is no ${transport ?? "WebTransport or WebSocket"} here`;
      throw new StigmaError("unsupported", isInsecure ? "WebTransport needs a page from HTTPS or localhost" : why);
    }
    const schema = await fetchSchema(server, game?.version);
    key ??= crypto.getRandomValues(new Uint8Array(KEY_BYTES));
    // Insisting on the schema's game keeps it true for as long as the client lives.
    const hello = {
      name,
      key,
      isResuming: false,
      token: token ?? null,
      game: game ?? schema.description.game,
      node: null,
      isSpectator: spectate,
    };
    // What no server takes is refused here, and not taken for a failure to connect.
    encodeHello(hello);
    const client = new Client(server, hello, schema, resumeForMs, transports);
    client.#pollSession();
    await client.#joined.promise;
    return client;
  }

  /** Makes the connection that the session asks for, if any, and says how the join has gone. */
  #pollSession() {
    const [session, nowMs] = [this.#session, performance.now()];
    const link = session.pollDial(nowMs);
    if (link) this.#dial(link);
    if (session.active) this.#joined.resolve();
    else if (session.error) this.#joined.reject(session.error);
    clearTimeout(this.#timer);
    if (session.dialDueMs < Infinity) this.#timer = setTimeout(() => this.#pollSession(), session.dialDueMs - nowMs);
  }

  /** @param {Link} link */
  async #dial(link) {
    const session = this.#session;
    try {
      const address = link.address ?? (await discover(this.#server));
      if (link.isClosed) return;
      const isPreferred = (/** @type {Transport} */ it) => Number(it === session.preferred);
      const transports = [...this.#transports].sort((a, b) => isPreferred(b) - isPreferred(a));
      const carrier = await openCarrier(transports, address, this.#server);
      if (link.isClosed) return carrier.close(CloseCode.STALLED, "");
      const hello = encodeHello({
        ...this.#hello,
        isResuming: session.active !== null,
        node: session.active?.remote?.welcome.node ?? null,
      });
      const connection = new Connection(carrier, hello, session, link, () => this.#pollSession());
      this.#connections.set(link, { connection, quic: address.quic });
    } catch (error) {
      const unsupported = new StigmaError("unsupported", `this browser would not connect: ${error}`);
      session.handleEnd(link, error instanceof StigmaError ? error : unsupported, performance.now());
      this.#pollSession();
    }
  }

  get #activeConnection() {
    const { active } = this.#session;
    return active && this.#connections.get(active);
  }

  /** @returns {Status} */
  get status() {
    return this.error ? "ended" : this.#session.isPlaying ? "playing" : "resuming";
  }

  /** Why the stay ended, once it has. */
  get error() {
    return this.#session.error;
  }

  /** The `host:port` of the server that it plays on. In a cluster that changes as the ship travels. */
  get address() {
    return this.#activeConnection?.quic ?? "";
  }

  /** What carries the connection that plays, or that last did. */
  get transport() {
    return this.#session.active?.transport ?? null;
  }

  /** Whether it only watches. */
  get isSpectator() {
    return Boolean(this.#hello.isSpectator);
  }

  /** How many times it has followed the player to another node of a cluster, in mid-play. */
  get handoffs() {
    return this.#session.handoffs;
  }

  /** The secret by which the server knows this client again. */
  get key() {
    return this.#hello.key.slice();
  }

  /** The game's own types. */
  get schema() {
    return this.#session.schema;
  }

  get #remote() {
    const remote = this.#session.active?.remote;
    if (!remote) throw new TypeError("make a client with Client.connect");
    return remote;
  }

  /** The player's id. */
  get player() {
    return this.#remote.welcome.player;
  }

  /** Whether the newest connection found the player still in their seat. */
  get hasKeptSeat() {
    return this.#remote.welcome.isResumed;
  }

  /** Ticks in a second of game time. */
  get tickRate() {
    return this.#remote.welcome.tickRate;
  }

  /** The server's tick now, with its fraction. */
  get tick() {
    return this.#remote.clock.now(performance.now());
  }

  /** Game time over real time. It is below 1 while the server cannot keep up. Under `serve --dev` it may be more, or 0. */
  get speed() {
    return this.#remote.clock.speed;
  }

  /** The network's round trip, as the server measures it. */
  get roundTripMs() {
    return this.#session.active?.roundTripMs ?? 0;
  }

  /** @returns {Readonly<Record<string, unknown>>} The player's own components, by name. */
  get playerState() {
    return this.#remote.replica.player.values;
  }

  /** @returns {Readonly<Record<string, unknown>>} The node's components, by name. */
  get nodeState() {
    return this.#remote.replica.node.values;
  }

  /** How many notices were dropped because 4 MiB of them had not been taken. */
  get noticesDropped() {
    return this.#session.notices.dropped;
  }

  /**
   * Moves the helm. Each axis runs from -1 to 1. Only a change is sent, so call it on every frame.
   *
   * @param {number} forward
   * @param {number} left
   * @param {number} turn Anticlockwise.
   */
  steer(forward, left, turn) {
    const axis = (/** @type {number} */ value) => round(clamp(value || 0, -1, 1) * 127);
    const helm = { forward: axis(forward), left: axis(left), turn: axis(turn) };
    this.#session.moveControls({ helm }, performance.now());
    this.#activeConnection?.connection.pump();
  }

  /**
   * Moves the game's own controls, likewise. A value that is not of the game's type is a `TypeError`.
   *
   * @param {unknown} input
   */
  setInput(input) {
    const own = this.schema.encode(this.schema.description.input, input);
    demand(own.length <= INPUT_BYTES_MAX, `an input may be at most ${INPUT_BYTES_MAX} bytes`);
    this.#session.moveControls({ own }, performance.now());
    this.#activeConnection?.connection.pump();
  }

  /**
   * Sends one of the game's own messages. It arrives once and in order for as long as the player keeps their seat, or
   * else comes back from `takeDoubts`.
   *
   * @param {unknown} message
   */
  send(message) {
    if (this.error) throw this.error;
    demand(!this.isSpectator, "a spectator cannot send messages");
    const bytes = this.schema.encode(this.schema.description.message, message);
    checkGameMessage(bytes);
    this.#session.messages.push(bytes);
    this.#activeConnection?.connection.pump();
  }

  /** The game's notices since the last call, oldest first. */
  takeNotices() {
    return this.#session.notices.take();
  }

  /** The messages and notices that have come into doubt since the last call, as by a crash or a lost seat. */
  takeDoubts() {
    return this.#session.doubts.take();
  }

  /**
   * Shows the server the operator's token, with which any view is allowed. A wrong one changes nothing.
   *
   * @param {string} token
   */
  showOperatorToken(token) {
    this.#session.operator = encodeOperator(token);
  }

  /**
   * Chooses up to four views. With none, the server shows what is round the ship.
   *
   * @param {View[]} views
   */
  setViews(views) {
    this.#session.views = encodeViews(views);
  }

  /**
   * Asks to see more bodies than the server shows by default. It grants what it can spare.
   *
   * @param {number} count
   */
  setViewBodies(count) {
    this.#session.viewBodies = encodeViewBodies(count);
  }

  /**
   * Replaces the standard helm and gravity in the prediction of the player's ship.
   *
   * @param {Stepper | null} stepper
   */
  predictWith(stepper) {
    this.#session.stepper = stepper;
  }

  /**
   * What to draw now.
   *
   * @param {number} nowMs On the clock of `performance.now`, as `requestAnimationFrame` gives it.
   */
  frame(nowMs = performance.now()) {
    return this.#session.frame(nowMs);
  }

  /**
   * The server's own word on a body in view, in exact integers, with no prediction or smoothing. A passenger's motion
   * is through the universe too.
   *
   * @param {bigint} id
   * @param {number} tick A whole one.
   */
  motionAt(id, tick) {
    const known = this.#session.body(id);
    return known?.canBePlaced ? known.at(tick, this.tickRate) : null;
  }

  /** Compares the client's copy with the truth. The server answers at most every 2 s. */
  audit() {
    return this.error ? Promise.reject(this.error) : this.#session.audit();
  }

  /** Drops the connection and resumes on a new one. */
  reconnect() {
    const { active } = this.#session;
    this.#session.preferred = null;
    if (active)
      this.#session.handleEnd(active, new StigmaError("lost", "the client is connecting again"), performance.now());
    this.#pollSession();
  }

  /** Ends the stay. With `keepSeat`, a client with the same `key` can take it up for a while. */
  leave({ keepSeat = false } = {}) {
    const error = new StigmaError("closed", "the client has left", CloseCode.LEFT);
    this.#session.end(error, keepSeat ? CloseCode.STALLED : CloseCode.LEFT);
    this.#pollSession();
  }
}
