// What the panel shows of one item.

function heading(item) {
  const zoom = element("button", { onclick: () => zoomTo(item) }, "Zoom to it");
  return [
    element("h2", {}, oneLine(item.name, 200)),
    element("div", { className: "actions" }, zoom),
  ];
}

// Without a clipboard, as on a page that is served by plain HTTP, the button only selects.
function rerunSection({ rerun, rerun_notes: notes = [] }) {
  const block = rerun && codeBlock(rerun);
  const copy = () => {
    getSelection().selectAllChildren(block);
    navigator.clipboard?.writeText(rerun).catch(() => {});
  };
  return [
    element("h3", {}, "To run it again"),
    block,
    notes.map((note) => element("p", { className: "note" }, note)),
    block && element("div", { className: "actions" }, element("button", { onclick: copy }, "Copy")),
  ];
}

function processDetails(process, model) {
  const { facts, parent, command } = process;
  const ended = facts.state === "ended";
  const events = process.lanes.filter((lane) => !lane.tid).flatMap((lane) => lane.items);
  const cpu = `${durationText(facts.user_ns)} user, ${durationText(facts.system_ns)} system`;
  return [
    heading(process),
    command && codeBlock(command),
    facts.cause && causeSections(model, process),
    factList([
      ["command", facts.inherited ? "it did not exec" : facts.partial?.argv],
      ["status", marked(process.status, process.failed)],
      ["pid", facts.pid],
      ["parent", parent ? linkTo(parent) : facts.ppid || null],
      ["started", process.start < 0 ? facts.started : `at ${offsetText(process.start, 1e3)}`],
      ["duration", durationText(facts.duration_ns) + (ended ? "" : " or more")],
      ["own time", process.children.length ? durationText(facts.own_ns) : null],
      ["critical path", process.step && `${durationText(process.step.own_ns)} of it`],
      ["CPU", ended ? cpu : null],
      ["peak RSS", facts.max_rss_kb ? sizeText(facts.max_rss_kb * 1024) : null],
      ["hits", facts.hits ? grouped(facts.hits) : null],
      ...["exe", "cwd", "uid", "container_name", "pod", "namespace", "container_id", "proc_id"]
        .map((name) => [name, facts[name]]),
    ]),
    processTable("Children, slowest first", longest(process.children)),
    table(
      "Events",
      ["event", "at"],
      events.sort((a, b) => a.start - b.start),
      (hit) => [linkTo(hit), offsetText(hit.start, 1e6)],
    ),
    facts.env && [element("h3", {}, "Environment"), factList(Object.entries(facts.env))],
    rerunSection(facts),
  ];
}

function hitDetails(hit) {
  const notes = hit.pairs.filter(([name]) => name.startsWith(" ") && name !== " stack");
  const stack = hit.detail(" stack");
  const { seen, items: kept, isMarker } = hit.series;
  return [
    heading(hit),
    hit.args.length && [element("h3", {}, isMarker ? "Arguments" : "Details"), factList(hit.args)],
    element("h3", {}, hit.kind.replace("_", " ")),
    factList([
      ["at", offsetText(hit.start, 1)],
      ["duration", hit.kind === "span" || lengthOf(hit) ? durationText(lengthOf(hit)) : null],
      ["parent", hit.parent && linkTo(hit.parent)],
      ["process", hit.process && linkTo(hit.process)],
      ["tid", hit.tid || null],
      ...notes.map(([name, value]) => [name.trim(), value]),
      [
        "on this page",
        kept.length < seen ? `${grouped(kept.length)} of ${grouped(seen)} with this name` : null,
      ],
    ]),
    spanTable("Children, slowest first", longest(hit.children ?? [])),
    stack && [element("h3", {}, "Stack"), codeBlock(stack)],
  ];
}

// `amounts` is the statistic itself, or one of its intervals.
function amountFacts(statistic, amounts) {
  const { is_span: isSpan, job, by } = statistic.facts;
  const hasRate = amounts instanceof Interval && !amounts.isSliver;
  const measured = statistic.measures.map((measure) => {
    const { totalText, rateText } = MEASURES[measure];
    return [
      statistic.measureName(measure),
      dotted(totalText(amounts[measure]), hasRate && rateText(amounts.rate(measure))),
    ];
  });
  return [
    ["job", job || null],
    ...(statistic.keys
      ? Object.entries(statistic.keys)
      : [[by, statistic.parent && statistic.keyText]]),
    ...measured,
    ["mean", isSpan && amounts.count ? durationText(amounts.time / amounts.count) : null],
    ...["p50", "p99", "max"].map((name) => [name, amounts[name] ? boundText(amounts[name]) : null]),
    ["unfinished", amounts.unfinished ? grouped(amounts.unfinished) : null],
  ];
}

// Statistics or intervals, the heaviest first.
function amountTable(title, heading, statistic, items, textOf) {
  const { measures, leadingMeasure, facts } = statistic;
  const maximum = (cell) => (facts.is_span ? [cell] : []);
  const headings = measures.map((measure) => oneLine(statistic.measureName(measure), 12));
  return table(
    title,
    [heading, ...headings, ...maximum("max")],
    highest(items, (it) => it[leadingMeasure]),
    (item) => [
      linkTo(item, textOf(item)),
      ...measures.map((measure) => MEASURES[measure].totalText(item[measure])),
      ...maximum(boundText(item.max)),
    ],
  );
}

function statisticDetails(statistic) {
  const { parent, children, intervals, usualLength, leadingMeasure: measure } = statistic;
  const share = parent?.[measure] ? percentText(statistic[measure] / parent[measure]) : null;
  return [
    heading(statistic),
    factList([
      ...amountFacts(statistic, statistic),
      ["share", share],
      ["all keys", parent && linkTo(parent)],
    ]),
    amountTable("Keys", statistic.facts.by, statistic, children, (key) => key.keyText),
    amountTable("Busiest intervals", "from", statistic, intervals, (it) =>
      offsetText(it.start, Math.max(usualLength / 10, 1)),
    ),
  ];
}

// Keys may have been joined into longer intervals than their whole; those are left out.
function intervalDetails(interval) {
  const { owner, start, end } = interval;
  const parts = owner.children.flatMap(({ intervals }) => {
    const part = intervals[firstFrom(intervals, start)];
    return part?.start === start && part.end === end ? [part] : [];
  });
  return [
    heading(interval),
    factList([
      ["from", offsetText(start, 1e3)],
      ["for", durationText(lengthOf(interval))],
      ...amountFacts(owner, interval),
      ["all intervals", linkTo(owner)],
    ]),
    amountTable("Keys", owner.facts.by, owner, parts, (part) => part.owner.keyText),
  ];
}

function callDetails(call, flame) {
  const share = (amount) => `${flame.amountText(amount)}, ${flame.shareText(amount)}`;
  const callLink = (other) =>
    link(other.title, { view: "flame", call: other.id }, () => flame.select(other));
  const other =
    flame.weight === "time"
      ? ["hits", grouped(call.total.count)]
      : ["time", call.total.time ? durationText(call.total.time) : null];
  return [
    element("h2", {}, oneLine(call.name, 1000)),
    factList([
      ["total", share(flame.weightOf(call))],
      ["self", share(call.self[flame.weight])],
      other,
      ["source", call.place || null],
      ["inlined into", call.inlined ? callLink(call.parent) : null],
      ["file", call.file || null],
    ]),
    table("Below it", ["name", "share"], flame.heaviest(flame.callees(call)), (callee) => [
      callLink(callee),
      flame.shareText(flame.weightOf(callee)),
    ]),
    table("Above it", ["name", "source"], call.stack.slice(1, -1), (caller) => [
      callLink(caller),
      oneLine(baseName(caller.place), 24),
    ]),
  ];
}
