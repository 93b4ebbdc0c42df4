// What a marker or a span is called on the timeline, where there may be room for few letters.

const NOT_TEXT = /^(-?\d+(\.\d+)?(e[+-]?\d+)?|0x[\da-f]+|true|false|null|)$/;
const SHORTEST_SHARED_START = 8;

// For each argument that is not the same in all hits of a series, how much of its start is.
function variedArguments(series) {
  const found = new Map();
  for (const hit of series.items) {
    for (const [name, value] of hit.args) {
      if (!found.has(name)) found.set(name, { first: value, shared: value.length, varies: false });
      const known = found.get(name);
      known.varies ||= value !== known.first;
      let same = 0;
      while (same < known.shared && value[same] === known.first[same]) ++same;
      known.shared = same;
    }
  }
  return new Map(
    [...found].filter(([, { varies }]) => varies).map(([name, { shared }]) => [name, shared]),
  );
}

// A path keeps its last part, and a sentence loses the words that all others begin with too.
function shortValue(value, shared) {
  if (/^\/\S+$/.test(value)) return baseName(value) || value;
  const cut = value.slice(0, shared).lastIndexOf(" ") + 1;
  return cut >= SHORTEST_SHARED_START && cut < value.length ? `…${value.slice(cut)}` : value;
}

// Names such as json.decoder and query__plan differ in their last parts. The pen cuts the rest.
function fitted([first, ...rest], letters) {
  if (first.length <= letters || /\s/.test(first)) return [first, ...rest].join(" ");
  const starts = [...first.matchAll(/(\.|::|__)(?=\p{L})/gu)].map(
    (part) => part.index + part[0].length,
  );
  const start = starts.find((at) => first.length - at < letters) ?? starts.at(-1);
  return start ? `…${first.slice(start)}` : first;
}

// What tells a hit from others of its name, and from the span around it, comes first: text before
// the name, and numbers, which say little alone, after it.
function tellingLabel(hit, letters) {
  const { series, parent, args } = hit;
  series.varied ??= variedArguments(series);
  const telling = args.filter(
    ([name, value]) => series.varied.has(name) && parent?.detail(name) !== value,
  );
  const texts = telling
    .filter(([, value]) => !NOT_TEXT.test(value))
    .map(([name, value]) =>
      value.length > letters ? shortValue(value, series.varied.get(name)) : value,
    );
  const numbers = telling.filter(([, value]) => NOT_TEXT.test(value)).map((pair) => pair.join("="));
  const leading = texts.length ? texts : parent?.series === series ? numbers : [];
  if (!leading.length) {
    return fitted([series.shortName, ...(numbers.length ? numbers : hit.argumentTexts)], letters);
  }
  const label = fitted(leading, letters);
  const named = dotted(label, series.shortName);
  return named.length <= letters ? named : label;
}

function barLabel(hit, letters) {
  const { title } = hit;
  return title.length <= letters || !hit.series.isMarker ? title : tellingLabel(hit, letters);
}
