// Quantities in words.

/** @type {[metres: number, name: string][]} Longest first. */
const LENGTHS = [
  [149_597_870_700, "au"],
  [1000, "km"],
  [1, "m"],
  [0.001, "mm"],
];

const DIGITS = new Intl.NumberFormat("en", { maximumFractionDigits: 6 });

/** @param {number} lengthM */
function unitOf(lengthM) {
  // A tenth of an au reads better than fifteen million kilometres.
  return LENGTHS.find(([metres, name]) => lengthM >= (name === "au" ? metres / 100 : metres)) ?? [0.001, "mm"];
}

/**
 * To three figures, or to the whole number if that has more.
 *
 * @param {number} value
 */
export function figure(value) {
  if (Math.abs(value) >= 1e9) return value.toExponential(2).replace("e+", "e");
  return DIGITS.format(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
}

/** @param {number} lengthM */
export function length(lengthM) {
  const [metres, name] = unitOf(lengthM);
  return lengthM === 0 ? "0 m" : `${figure(lengthM / metres)} ${name}`;
}

/** @param {number} speedMS */
export function speed(speedMS) {
  return speedMS < 1000 ? `${speedMS.toFixed(1)} m/s` : `${(speedMS / 1000).toFixed(2)} km/s`;
}

/**
 * The longest of 1, 2 or 5 times a power of ten that is at most `value`.
 *
 * @param {number} value
 */
export function roundDown(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([5, 2].find((step) => step * power <= value) ?? 1);
}

/**
 * A round length, in its own unit, of at most `lengthM`.
 *
 * @param {number} lengthM
 */
export function roundLengthM(lengthM) {
  const [metres] = unitOf(lengthM);
  return roundDown(lengthM / metres) * metres;
}

/** @param {number} count */
export function bodyCount(count) {
  return `${DIGITS.format(count)} ${count === 1 ? "body" : "bodies"}`;
}

/** @param {number} durationS */
export function duration(durationS) {
  if (durationS < 120) return `${Math.max(Math.round(durationS), 0)} s`;
  return durationS < 7200 ? `${Math.round(durationS / 60)} min` : `${figure(Math.round(durationS / 3600))} h`;
}

/**
 * With the prefix for a thousand or a million, if it is so large.
 *
 * @param {number} value
 * @param {string} unit
 */
export function prefixed(value, unit) {
  const [size, prefix] = value >= 1e6 ? [1e6, "M"] : value >= 1e3 ? [1e3, "k"] : [1, ""];
  return `${figure(value / size)} ${prefix}${unit}`;
}
