// Numbers and a target's text as people read them.

const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

// Control characters and bidirectional overrides become visible escapes. Line breaks stay.
function visible(text) {
  return String(text).replace(CONTROLS, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

function oneLine(text, most) {
  const cut = text.length > most ? `${text.slice(0, most)}…` : text;
  return visible(cut.replace(/\s+/g, " "));
}

const numberFormat = new Intl.NumberFormat("en-US");
const grouped = (number) => numberFormat.format(number);

function counted(number, noun) {
  const plural = /(s|ch)$/.test(noun) ? "es" : "s";
  return `${grouped(number)} ${noun}${number === 1 ? "" : plural}`;
}

const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "us"],
  [1, "ns"],
];
const unitFor = (ns) => TIME_UNITS.find(([size]) => Math.abs(ns) >= size) ?? TIME_UNITS[3];
const threeDigits = (value) => String(Number(value.toPrecision(3)));

const twoDigits = (number) => String(Math.floor(number) % 60).padStart(2, "0");

function clockText(ns) {
  return `${Math.floor(ns / 3600e9)}:${twoDigits(ns / 60e9)}:${twoDigits(ns / 1e9)}`;
}

// With three significant digits, zeros included. An exact half goes to the even digit, as in C++.
function paddedDigits(value) {
  const decimals = value < 9.995 ? 2 : Number(value < 99.95);
  const isEvenAndAHalf = Number.isInteger(value * 8) && (value * 10 ** decimals) % 2 === 0.5;
  return (isEvenAndAHalf ? value - 0.001 : value).toFixed(decimals);
}

// Spelled as by duration_text() in base/duration_text.h.
function durationText(ns) {
  if (ns === null || ns === undefined) return "–";
  const hours = Math.floor(ns / 3600e9);
  if (hours >= 24) return `${Math.floor(hours / 24)}d${twoDigits(hours % 24)}h`;
  if (hours > 0) return `${hours}h${twoDigits(ns / 60e9)}m`;
  if (ns >= 60e9) return `${Math.floor(ns / 60e9)}m${twoDigits(ns / 1e9)}s`;
  if (ns < 1000) return `${Math.round(ns)}ns`;
  let value = ns / 1000;
  for (const unit of ["us", "ms"]) {
    if (value < 999.5) return paddedDigits(value) + unit;
    value /= 1000;
  }
  return `${paddedDigits(value)}s`;
}

// A time since the recording began, with enough digits to tell it from one `step` later.
function offsetText(ns, step) {
  if (ns === 0) return "0";
  if (step >= 30e9 && ns > 0) return clockText(ns);
  const [size, unit] = unitFor(ns);
  const digits = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
  return `${(ns / size).toFixed(digits)}${unit}`;
}

function sizeText(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${threeDigits(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// Quoted as by shell_word() in base/shell_word.h.
function shellWord(word) {
  const isPlain = /^[^ \t\n'"\\$`|&;<>()*?[\]{}#~!]+$/.test(word);
  return isPlain ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
const percentText = (share) =>
  `${share < 10 ? threeDigits(100 * share) : Math.round(100 * share)}%`;
const roundedText = (value) =>
  Math.abs(value) < 1000 ? threeDigits(value) : grouped(Math.round(value));

// The parts that are there, between dots.
const dotted = (...parts) => parts.filter(Boolean).join(" · ");
