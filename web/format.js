// Numbers and text as people read them. The units are those of the command line.

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
const MOST_NAME_LENGTH = 2000;

/** @param {number} value */
function threeDigits(value) {
  return value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);
}

/** @param {number} ns */
export function formatDuration(ns) {
  const [size, unit] = TIME_UNITS.find(([least]) => ns >= least * 0.9995) ?? [1, "ns"];
  return (size === 1 ? Math.round(ns) : threeDigits(ns / size)) + unit;
}

/**
 * A moment, with the digits that tell it from one `precision` ns away.
 * @param {number} ns
 * @param {number} precision
 * @param {number} [largest] of those that are to share a unit
 */
export function formatMoment(ns, precision, largest = ns) {
  const [size, unit] = TIME_UNITS.find(([least]) => largest >= least) ?? [1, "ns"];
  const digits = Math.max(0, Math.ceil(Math.log10(size / Math.max(precision, 1)) - 1e-9));
  const [whole, fraction] = (ns / size).toFixed(digits).split(".");
  return whole + (fraction ? "." + fraction.replace(/(\d{3})(?=\d)/g, "$1\u202f") : "") + unit;
}

/** @param {number} count */
export function formatCount(count) {
  return count.toLocaleString("en-US");
}

/** @param {number} count */
export function formatShortCount(count) {
  if (count < 1e4) return String(count);
  const power = Math.min(4, Math.floor(Math.log10(count / 0.9995) / 3));
  return threeDigits(count / 1000 ** power) + " kMGT"[power];
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/** @param {number} value */
export function formatValue(value) {
  if (Number.isNaN(value)) return "not finite";
  return Number.isSafeInteger(value) ? formatCount(value) : String(Number(value.toPrecision(6)));
}

/**
 * Spells out the characters that are invisible or reorder a line, and cuts what is very long.
 * @param {string} text
 */
export function printable(text) {
  const cut = text.length > MOST_NAME_LENGTH ? `${text.slice(0, MOST_NAME_LENGTH)}…` : text;
  return cut.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
  });
}

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}
