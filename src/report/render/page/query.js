// The search box's language; docs/page.md describes it. An item that can be found has
//   words           texts in which words and phrases are looked for
//   field(name)     a value to compare, or undefined
//   spellings(text) the ways in which the page shows it as a whole, if `text` may be one of them

const COMMON_FIELDS = {
  type: (item) => item.kind,
  name: (item) => item.name,
  time: (item) => (item.kind === "stats" ? item.time : lengthOf(item)),
};

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"(?=\s|$)|'[^']*'(?=\s|$)`;
const CONDITION = new RegExp(String.raw`([\w.]+)\s*(==|[!*^<>]?=|[<>])\s*(${QUOTED}|\S+)`, "y");
const PHRASE = new RegExp(QUOTED, "y");
const WORD = /\S+/y;
const UNITS = { ns: 1, us: 1e3, ms: 1e6, s: 1e9, m: 60e9, h: 3600e9 };

// As the page shows it, and as the search box takes it from the clipboard.
const asShown = (text) => visible(text).replace(/\s+/g, " ").trim();

function haystackOf(item) {
  return (item.haystack ??= item.words.filter(Boolean).map(asShown).join("\n").toLowerCase());
}

// Double quotes have the escapes of JSON.
function unquoted(text) {
  if (!/^(".*"|'.*')$/s.test(text)) return text;
  try {
    return JSON.parse(text);
  } catch {
    return text.slice(1, -1);
  }
}

// The condition that a field has exactly this value. Null stands for none.
function condition(field, value) {
  const text = String(value ?? "");
  if (/^[!#-&(-~]+$/.test(text) && !text.startsWith("=")) return `${field}=${text}`;
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `${field}=${JSON.stringify(text).replace(CONTROLS, escaped)}`;
}

// conditions({pid: 7, port: null}) is `pid=7 port=""`. What is undefined is left out.
function conditions(fields) {
  return Object.entries(fields)
    .filter(([, value]) => value !== undefined)
    .map(([field, value]) => condition(field, value))
    .join(" ");
}

function amountOf(text) {
  const [, number, unit] = /^([\d.]+)(ns|us|ms|s|m|h)$/.exec(text) ?? [];
  return unit ? number * UNITS[unit] : Number(text || NaN);
}

const COMPARISONS = {
  "=": (wanted) => (value) => value === wanted || (wanted === "" && value === "null"),
  "!=": (wanted) => (value) => value !== wanted,
  "^=": (wanted) => (value) => value.startsWith(wanted),
  "*=": (wanted) => (value) => value.includes(wanted),
  "<": (wanted, limit) => (value) => Number(value) < limit,
  "<=": (wanted, limit) => (value) => Number(value) <= limit,
  ">": (wanted, limit) => (value) => Number(value) > limit,
  ">=": (wanted, limit) => (value) => Number(value) >= limit,
};

// An item that lacks the field passes only `field=""`.
function conditionTest(field, operator, wanted) {
  const holds = COMPARISONS[operator](wanted, amountOf(wanted));
  const valueOf = Object.hasOwn(COMMON_FIELDS, field)
    ? COMMON_FIELDS[field]
    : (item) => item.field(field);
  return (item) => {
    const value = valueOf(item) ?? null;
    return value === null ? operator === "=" && wanted === "" : holds(String(value));
  };
}

// A phrase does not begin or end within a word, so "exit 1" is not in "exit 127".
function phraseTest(phrase) {
  const text = asShown(phrase).toLowerCase();
  const splitsWord = (haystack, at) =>
    /^[\p{L}\p{N}]{2}$/u.test(haystack.slice(Math.max(at - 1, 0), at + 1));
  return (item) => {
    const haystack = haystackOf(item);
    for (let at = haystack.indexOf(text); text && at >= 0; at = haystack.indexOf(text, at + 1)) {
      if (!splitsWord(haystack, at) && !splitsWord(haystack, at + text.length)) return true;
    }
    return false;
  };
}

// One test for each term. `CC=gcc` is a word, unless `fields` has CC.
function parseQuery(query, fields) {
  const isField = (name) =>
    name === "status" ||
    Object.hasOwn(COMMON_FIELDS, name) ||
    fields.has(name.replace(/^args\./, ""));
  const tests = [];
  for (let at = 0; at < query.length; ++at) {
    if (/[\s·]/.test(query[at])) continue;
    const read = (pattern) => Object.assign(pattern, { lastIndex: at }).exec(query);
    let term = read(CONDITION);
    if (term && isField(term[1])) {
      tests.push(conditionTest(term[1], term[2].replace("==", "="), unquoted(term[3])));
    } else if ((term = read(PHRASE))) {
      tests.push(phraseTest(unquoted(term[0])));
    } else {
      const word = asShown((term = read(WORD))[0]).toLowerCase();
      tests.push((item) => haystackOf(item).includes(word));
    }
    at += term[0].length - 1;
  }
  return tests;
}

// The items that the page shows as `text`, which may have been cut with "…".
function shownAs(items, text) {
  const start = text.endsWith("…") ? text.slice(0, -1).trim() : null;
  const isIt = (spelling) => (start ? spelling.startsWith(start) : spelling === text);
  return items.filter((item) => item.spellings(text).map(asShown).some(isIt));
}

// What was pasted from the page is looked for as a whole first, and text that only looks like
// quotes and conditions, such as SQL, as a phrase last.
function search(items, query, fields) {
  const text = asShown(query);
  if (/^exit \d+$/.test(text)) return items.filter(conditionTest("status", "=", text));
  const pasted = /[ …]/.test(text) ? shownAs(items, text) : [];
  if (pasted.length) return pasted;
  const tests = parseQuery(query, fields);
  const found = items.filter((item) => tests.every((passes) => passes(item)));
  return found.length ? found : items.filter(phraseTest(text));
}
