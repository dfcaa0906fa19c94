// Points of the universe, for drawing.

const HIGH_UNIT_MM = 2 ** 32;

/**
 * A point anywhere in the universe, to well under a millimetre.
 *
 * One `number` cannot count millimetres past 2^53, and ten thousand `bigint` sums a frame are slow. So each
 * axis is two numbers, a round one and the rest, and a difference subtracts them apart.
 */
export class Place {
  #xHighMm = 0;
  #xLowMm = 0;
  #yHighMm = 0;
  #yLowMm = 0;

  /**
   * @param {bigint} xMm
   * @param {bigint} yMm
   */
  static at(xMm, yMm) {
    const place = new Place();
    place.#xHighMm = Number(xMm >> 32n) * HIGH_UNIT_MM;
    place.#xLowMm = Number(BigInt.asUintN(32, xMm));
    place.#yHighMm = Number(yMm >> 32n) * HIGH_UNIT_MM;
    place.#yLowMm = Number(BigInt.asUintN(32, yMm));
    return place;
  }

  /** To the nearest millimetre. */
  get xMm() {
    return BigInt(this.#xHighMm) + BigInt(Math.round(this.#xLowMm));
  }

  /** To the nearest millimetre. */
  get yMm() {
    return BigInt(this.#yHighMm) + BigInt(Math.round(this.#yLowMm));
  }

  /**
   * How many metres it lies along x from `origin`.
   *
   * @param {Place} origin
   */
  xFrom(origin) {
    return (this.#xHighMm - origin.#xHighMm + (this.#xLowMm - origin.#xLowMm)) / 1000;
  }

  /**
   * How many metres it lies along y from `origin`.
   *
   * @param {Place} origin
   */
  yFrom(origin) {
    return (this.#yHighMm - origin.#yHighMm + (this.#yLowMm - origin.#yLowMm)) / 1000;
  }

  /**
   * Puts it at an offset from `origin`, which may be itself.
   *
   * @param {Place} origin
   */
  set(origin, xM = 0, yM = 0) {
    const xMm = origin.#xLowMm + xM * 1000;
    const yMm = origin.#yLowMm + yM * 1000;
    const xCarryMm = Math.floor(xMm / HIGH_UNIT_MM) * HIGH_UNIT_MM;
    const yCarryMm = Math.floor(yMm / HIGH_UNIT_MM) * HIGH_UNIT_MM;
    this.#xHighMm = origin.#xHighMm + xCarryMm;
    this.#xLowMm = xMm - xCarryMm;
    this.#yHighMm = origin.#yHighMm + yCarryMm;
    this.#yLowMm = yMm - yCarryMm;
    return this;
  }

  /** A new place, at an offset from this one. */
  moved(xM = 0, yM = 0) {
    return new Place().set(this, xM, yM);
  }
}
