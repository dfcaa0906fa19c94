// A clock in step with the server's. Its readings are in ticks, with fractions.

/** How far the clock runs on without word from the server. An idle server speaks every 250 ms. */
const SILENCE_COUNTED_MS_MAX = 1000;
/** A packet can be late but never early, so one that says "later" is trusted far more. */
const TRUST_AHEAD = 0.5;
const TRUST_BEHIND = 0.05;
/** An error is taken out over about this long, by running a little fast or slow. */
const SLEW_MS = 500;

export class ServerClock {
  /** Game time over real time. */
  speed = 1;
  #fullTicksPerMs;
  #oneWayMs;
  /** The best guess at the server's time, and the last reading. */
  #guess;
  #shown;
  #aheadTicks = 0;

  /**
   * @param {number} rate
   * @param {number} tick
   * @param {number} roundTripMs
   * @param {number} nowMs
   */
  constructor(rate, tick, roundTripMs, nowMs) {
    this.#fullTicksPerMs = rate / 1000;
    this.#oneWayMs = roundTripMs / 2;
    this.#guess = this.#shown = { ticks: tick + this.#oneWayMs * this.#fullTicksPerMs, atMs: nowMs };
  }

  get #slewTicks() {
    return SLEW_MS * this.#fullTicksPerMs * Math.max(this.speed, 1);
  }

  get #ticksPerMs() {
    return this.#fullTicksPerMs * this.speed;
  }

  /**
   * Takes the tick of an update that has just arrived.
   *
   * @param {number} tick
   * @param {number} slowdownPercent
   * @param {number} roundTripMs
   * @param {number} nowMs
   */
  handleUpdate(tick, slowdownPercent, roundTripMs, nowMs) {
    this.now(nowMs);
    const guess = this.#guessAt(nowMs);
    this.speed = 1 - slowdownPercent / 100;
    if (this.speed === 0) {
      // It has run past the tick while word of the pause was on its way.
      this.#guess = this.#shown = { ticks: tick, atMs: nowMs };
      this.#aheadTicks = tick;
      return;
    }
    this.#oneWayMs += (roundTripMs / 2 - this.#oneWayMs) / 8;
    const error = tick + this.#oneWayMs * this.#ticksPerMs - guess;
    const isFarOff = Math.abs(error) > this.#slewTicks / 2;
    this.#guess = { ticks: guess + error * (isFarOff || error > 0 ? TRUST_AHEAD : TRUST_BEHIND), atMs: nowMs };
  }

  /**
   * The server's time. It never goes back, and jumps only when it is half a second behind.
   *
   * @param {number} nowMs
   */
  now(nowMs) {
    const elapsedMs = Math.max(nowMs - this.#shown.atMs, 0);
    const run = this.#shown.ticks + elapsedMs * this.#ticksPerMs;
    const error = this.#guessAt(nowMs) - run;
    const share = Math.abs(error) > this.#slewTicks ? 1 : Math.min(elapsedMs / SLEW_MS, 1);
    this.#shown = { ticks: Math.max(run + error * share, this.#shown.ticks), atMs: this.#shown.atMs + elapsedMs };
    return this.#shown.ticks;
  }

  /**
   * The server's time when what is sent now arrives. It never goes back.
   *
   * @param {number} nowMs
   */
  ahead(nowMs) {
    this.#aheadTicks = Math.max(this.#aheadTicks, this.now(nowMs) + this.#oneWayMs * this.#ticksPerMs);
    return this.#aheadTicks;
  }

  /** @param {number} nowMs */
  #guessAt(nowMs) {
    const silenceMs = Math.min(Math.max(nowMs - this.#guess.atMs, 0), SILENCE_COUNTED_MS_MAX);
    return this.#guess.ticks + silenceMs * this.#ticksPerMs;
  }
}
