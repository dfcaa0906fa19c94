// A player on a server, for a game's own loop to call.

import { Connection } from "./connection.js";
import { discover, fetchSchema } from "./discovery.js";
import { KEY_BYTES, demand, encodeGameMessage, encodeHello, encodeViewBodies, encodeViews } from "./encode.js";
import { CloseCode, StigmaError } from "./error.js";
import { clamp, round } from "./motion.js";
import { Session } from "./session.js";

/** @import { Label } from "./decode.js" */
/** @import { Hello, View } from "./encode.js" */
/** @import { Stepper } from "./predict.js" */
/** @import { Schema } from "./schema.js" */

/**
 * @typedef {object} Login
 * @property {string} [name] What others see, unless the token gives a name. At most 64 bytes.
 * @property {string} [token] A JWT from the game's backend. With none the player is a guest.
 * @property {Label} [game] The only game, and version, that the client can play.
 * @property {Uint8Array} [key] An earlier client's `key`, to take up its seat after a reload.
 * @property {number} [resumeForMs] How long to keep trying after a lost connection; 30 s by default.
 */

/** @typedef {"playing" | "resuming" | "ended"} Status */

/** The waits between tries at resuming double from the first to the second. */
const RETRY_GAP_MS_MIN = 100;
const RETRY_GAP_MS_MAX = 2000;
const INPUT_BYTES_MAX = 48;

/** Make one with {@link Client.connect}. No method waits, other than that and `audit`. */
export class Client {
  #server;
  #hello;
  #session;
  /** @type {Connection | null} */
  #connection = null;
  /** @type {StigmaError | null} */
  #error = null;

  /**
   * @private
   * @param {string | URL} server
   * @param {Hello} hello
   * @param {Schema} schema
   */
  constructor(server, hello, schema) {
    this.#server = server;
    this.#hello = hello;
    this.#session = new Session(schema);
  }

  /**
   * Joins, and resolves once the first bodies are in view. It rejects with a `StigmaError`, or with a
   * `RangeError` for a login that no server takes.
   *
   * @param {string | URL} server Its HTTP address, such as `https://play.example`.
   * @param {Login} login
   * @returns {Promise<Client>}
   */
  static async connect(server, { name = "", token, game, key, resumeForMs = 30_000 } = {}) {
    if (typeof WebTransport === "undefined") {
      const isInsecure = globalThis.isSecureContext === false;
      const why = isInsecure ? "WebTransport needs a page from HTTPS or localhost" : "there is no WebTransport here";
      throw new StigmaError("unsupported", why);
    }
    const schema = await fetchSchema(server);
    key ??= crypto.getRandomValues(new Uint8Array(KEY_BYTES));
    // Insisting on the schema's game keeps it true for as long as the client lives.
    const hello = { name, key, isResuming: false, token: token ?? null, game: game ?? schema.description.game };
    const client = new Client(server, hello, schema);
    await new Promise((joined, failed) => client.#run(resumeForMs, () => joined(null)).then(failed, failed));
    return client;
  }

  /**
   * Connects as often as it takes, and gives why the stay ended.
   *
   * @param {number} resumeForMs
   * @param {() => void} onPlaying
   */
  async #run(resumeForMs, onPlaying) {
    let [lostMs, gapMs, mayBeRenewed] = [performance.now(), RETRY_GAP_MS_MIN, true];
    while (!this.#error) {
      let hasPlayed = false;
      const error = await this.#fly(() => {
        hasPlayed = this.#hello.isResuming = true;
        onPlaying();
      });
      if (hasPlayed) [lostMs, gapMs] = [performance.now(), RETRY_GAP_MS_MIN];
      // A first try is repeated once, since the certificate may have been renewed just after its hash was given.
      const mayRetry = this.#session.link
        ? error.mayPass && performance.now() - lostMs < resumeForMs
        : error.kind === "unreachable" && mayBeRenewed;
      if (!mayRetry) return this.#end(error);
      // Clients that were cut off together come back apart.
      await new Promise((resolve) => setTimeout(resolve, gapMs * (0.5 + Math.random())));
      [gapMs, mayBeRenewed] = [Math.min(2 * gapMs, RETRY_GAP_MS_MAX), false];
    }
    return this.#error;
  }

  /** @param {StigmaError} error */
  #end(error) {
    this.#error ??= error;
    // An audit that was asked for between connections has none to fail with.
    this.#session.handleEnd(this.#error);
    return this.#error;
  }

  /** @param {() => void} onPlaying */
  async #fly(onPlaying) {
    const hello = encodeHello(this.#hello);
    try {
      const address = await discover(this.#server);
      if (this.#error) return this.#error;
      this.#connection = new Connection(address, hello, this.#session, onPlaying);
      return await this.#connection.ended;
    } catch (error) {
      if (error instanceof StigmaError) return error;
      return new StigmaError("unsupported", `this browser's WebTransport would not connect: ${error}`);
    }
  }

  /** @returns {Status} */
  get status() {
    return this.#error ? "ended" : this.#session.isPlaying ? "playing" : "resuming";
  }

  /** Why the stay ended, once it has. */
  get error() {
    return this.#error;
  }

  /** The secret by which the server knows this client again. */
  get key() {
    return this.#hello.key.slice();
  }

  /** The game's own types. */
  get schema() {
    return this.#session.schema;
  }

  get #link() {
    const { link } = this.#session;
    if (!link) throw new TypeError("make a client with Client.connect");
    return link;
  }

  /** The player's id. */
  get player() {
    return this.#link.welcome.player;
  }

  /** Whether the newest connection found the player still in their seat. */
  get hasKeptSeat() {
    return this.#link.welcome.isResumed;
  }

  /** Ticks in a second of game time. */
  get tickRate() {
    return this.#link.welcome.tickRate;
  }

  /** The server's tick now, with its fraction. */
  get tick() {
    return this.#link.clock.now(performance.now());
  }

  /** Game time over real time. It is below 1 while the server cannot keep up. */
  get speed() {
    return this.#link.clock.speed;
  }

  /** The network's round trip, as QUIC on the server measures it. */
  get roundTripMs() {
    return this.#session.roundTripMs;
  }

  /** @returns {Readonly<Record<string, unknown>>} The player's own components, by name. */
  get playerState() {
    return this.#link.replica.player.values;
  }

  /** @returns {Readonly<Record<string, unknown>>} The node's components, by name. */
  get nodeState() {
    return this.#link.replica.node.values;
  }

  /** How many notices were dropped because 4 MiB of them had not been taken. */
  get noticesDropped() {
    return this.#session.noticesDropped;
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
    this.#connection?.pump();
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
    this.#connection?.pump();
  }

  /**
   * Sends one of the game's own messages. It arrives once and in order, unless the connection is lost.
   *
   * @param {unknown} message
   */
  send(message) {
    if (this.#error) throw this.#error;
    this.#session.queueMessage(encodeGameMessage(this.schema.encode(this.schema.description.message, message)));
    this.#connection?.pump();
  }

  /** The game's notices since the last call, oldest first. */
  takeNotices() {
    return this.#session.takeNotices();
  }

  /**
   * Chooses up to four views. With none, the server shows what is round the ship.
   *
   * @param {View[]} views
   */
  setViews(views) {
    this.#session.views.set(encodeViews(views));
  }

  /**
   * Asks to see more bodies than the server shows by default. It grants what it can spare.
   *
   * @param {number} count
   */
  setViewBodies(count) {
    this.#session.viewBodies.set(encodeViewBodies(count));
  }

  /**
   * Replaces the standard helm in the prediction of the player's ship.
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
   * The server's own word on a body in view, in exact integers, with no prediction or smoothing.
   *
   * @param {bigint} id
   * @param {number} tick A whole one.
   */
  motionAt(id, tick) {
    const { replica } = this.#link;
    return replica.bodies.get(id)?.at(tick, replica.rate) ?? null;
  }

  /** Compares the client's copy with the truth. The server answers at most every 2 s. */
  audit() {
    return this.#error ? Promise.reject(this.#error) : this.#session.audit();
  }

  /** Drops the connection and resumes on a new one. */
  reconnect() {
    this.#connection?.close(new StigmaError("lost", "the client is connecting again"));
  }

  /** Ends the stay. With `keepSeat`, a client with the same `key` can take it up for a while. */
  leave({ keepSeat = false } = {}) {
    const error = this.#end(new StigmaError("closed", "the client has left", CloseCode.LEFT));
    this.#connection?.close(error, keepSeat ? CloseCode.STALLED : CloseCode.LEFT);
  }
}
