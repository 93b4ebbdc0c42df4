// The parts that the panel is made of. Text only ever enters the page as text nodes.

const TABLE_ROWS = 6;

const byId = (id) => document.getElementById(id);

// element("p", {className: "x"}, "text", child)
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children) made.append(child instanceof Node ? child : visible(child));
  return made;
}

// Text whose lines break at spaces, and within a word only if that is longer than a line. Left to
// itself, a browser also breaks after the dash of an option.
function wrapped(text) {
  const whole = element("span", {});
  for (const part of String(text).split(/([ \t\n]+)/)) {
    whole.append(/^[\w \t\n]*$/.test(part) ? part : element("span", { className: "word" }, part));
  }
  return whole;
}

const codeBlock = (text) => element("pre", {}, wrapped(text));
const marked = (text, failed) => element("span", { className: failed ? "failed" : "" }, text);

function swatch(colour, shape = "") {
  const made = element("span", { className: `swatch ${shape}` });
  made.style.background = colour;
  return made;
}

// A cell of two lines.
function withDetail(first, detail) {
  const second = element(
    "div",
    { className: "detail", title: oneLine(detail, 500) },
    oneLine(detail, 200),
  );
  return element("div", {}, first, second);
}

// A value is text, or an element with only text in it. Pairs with no value are left out.
function factList(pairs) {
  const known = pairs.filter(([, value]) => value !== null && value !== undefined);
  const cell = (value) => {
    if (!(value instanceof Node)) return wrapped(value);
    value.replaceChildren(wrapped(value.textContent));
    return value;
  };
  return element(
    "dl",
    {},
    ...known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, cell(value))]),
  );
}

// The first rows, and a button for more. The title may be null.
function table(title, headings, items, cellsOf, firstRows = TABLE_ROWS) {
  if (!items.length) return [];
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const made = element("table", {}, row("th", headings));
  const more = element("button", { className: "more" });
  const extend = (count) => {
    const shown = made.rows.length - 1;
    made.append(...items.slice(shown, shown + count).map((item) => row("td", cellsOf(item))));
    const left = items.length - shown - count;
    if (shown)
      (made.rows[shown + 1].querySelector("a") ?? byId("panel")).focus({ preventScroll: true });
    Object.assign(more, { hidden: left <= 0, textContent: `${grouped(left)} more` });
  };
  more.onclick = () => extend(100);
  extend(firstRows);
  return [...(title ? [element("h3", {}, title)] : []), made, more];
}

// A link to another state of the page. `action` goes there, but keeps the rest of this state.
function link(text, state, action) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    action();
    if (event.detail) focusChart(); // by the mouse, so the arrow keys go on from there
  };
  return element(
    "a",
    { href: fragmentOf(state), title: oneLine(text, 500), onclick },
    oneLine(text, 120),
  );
}

const linkTo = (item, text = item.title) => link(text, { item: item.id }, () => go(item));
const searchLink = (text, query) => link(text, { q: query }, () => searchFor(query));

function processTable(title, processes) {
  return table(title, ["command", "status", "time"], processes, (process) => [
    linkTo(process),
    marked(process.status, process.failed),
    durationText(lengthOf(process)),
  ]);
}

// The provider and the name would fill the column, so what tells a span apart comes first.
function spanTable(title, spans) {
  return table(title, ["span", "time"], spans, (span) => [
    element(
      "div",
      {},
      swatch(span.colour),
      Object.assign(linkTo(span, dotted(tellingLabel(span, 120), span.detail(" job"))), {
        title: oneLine(span.title, 500),
      }),
    ),
    durationText(lengthOf(span)) + (span.status ? "+" : ""),
  ]);
}

// A histogram knows only the upper bound of a duration.
const boundText = (ns) => (ns ? `≤${durationText(ns)}` : "–");
