// The recording as things to draw. Times are nanoseconds since its first event.

// Light enough for dark text in either theme. Red is kept for failures and loss.
const PALETTE = [
  "#8fbcf5", "#93d5a8", "#f3cd7f", "#c3aef0", "#83d3d8",
  "#f2b58c", "#bdd684", "#e6aedb", "#a9b9d9", "#d6c6a2",
];
const MAX_SPAN_LANES = 24;
const MAX_GAP_LANES = 6;
const OPENING_ROWS = 300;
const GLOBAL_LANES = { lost: "lost events", warning: "warnings" };

const colours = new Map();
function colourOf(name) {
  if (!colours.has(name)) colours.set(name, PALETTE[colours.size % PALETTE.length]);
  return colours.get(name);
}

class Process {
  constructor(facts, parent) {
    Object.assign(this, { facts, parent, children: [], lanes: [], collapsed: false });
    this.below = { count: 0, failed: 0 }; // its descendants
    this.start = facts.offset_ns;
    this.end = this.start + facts.duration_ns;
    this.failed = Boolean(facts.signal || facts.exit_code);
    this.argv = [...(facts.argv ?? [])];
    // A title that a process gave itself is no path, and the zeros that pad it are no arguments.
    const isTitle = this.argv[0]?.includes(" ");
    while (isTitle && this.argv.at(-1) === "") this.argv.pop();
    const [first = "", ...rest] = facts.inherited ? [] : this.argv;
    const name = isTitle ? first : first.slice(first.lastIndexOf("/") + 1);
    this.name = name || (facts.inherited ? `(${facts.comm})` : facts.comm);
    this.title = [this.name, ...rest.map(shellWord)].join(" ");
    this.colour = colourOf(this.name);
    this.row = { process: this, items: [this], longest: facts.duration_ns };
  }

  get process() { return this; }

  get status() {
    const { signal, core_dumped: core, exit_code: code, state } = this.facts;
    if (signal) return core ? `${signal}, core dumped` : signal;
    return Number.isInteger(code) ? `exit ${code}` : state;
  }

  get words() {
    const { pid, exe, comm, argv } = this.facts;
    return [pid, exe, comm, argv?.join(" "), this.status, this.failed ? "failed" : ""].join("\n");
  }
}

// A marker, a span, a row of statistics, a loss, a gap or a warning.
class Hit {
  constructor(series, process, [, tid, start, duration, details]) {
    Object.assign(this, { series, process, tid, start, end: start + duration, details });
    this.failed = series.kind === "lost" || series.kind === "gap";
  }

  get name() { return this.series.name; }
  get colour() { return this.series.colour; }

  // [name, value] pairs. A name that starts with a space is about the hit, not an argument.
  get pairs() {
    const flat = this.details;
    return flat.flatMap((name, at) => (at % 2 ? [] : [[name, flat[at + 1]]]));
  }
  get args() { return this.pairs.filter(([name]) => !name.startsWith(" ")); }
  get thread() { return this.pairs.find(([name]) => name === " thread")?.[1] ?? ""; }
  get status() { return this.details.includes(" unfinished") ? "unfinished" : ""; }

  get title() { return titleOf(this.name, this.args); }

  get words() {
    const kind = this.series.kind === "gap" ? "gap" : "";
    return [kind, this.name, ...this.pairs.map((pair) => pair.join("="))].join("\n");
  }
}

function titleOf(name, args) {
  const values = args.map(([key, value]) => (args.length > 1 ? `${key}=${value}` : value));
  return [name.slice(name.indexOf(":") + 1), ...values].join(" ");
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// `items` are in order of start.
function makeLane(process, label, items) {
  const lane = { process, label, items, longest: 0 };
  for (const item of items) {
    item.row = lane;
    lane.longest = Math.max(lane.longest, item.end - item.start);
  }
  return lane;
}

// Each item goes in the first of `most` lanes that is free, which puts inner ones below outer ones.
function stacked(items, most) {
  const stacks = [];
  for (const item of items) {
    let stack = stacks.find((other) => other.at(-1).end <= item.start);
    if (!stack && stacks.length < most) stacks.push((stack = []));
    (stack ?? stacks.at(-1)).push(item);
  }
  return stacks;
}

// Spans, then markers.
function threadLanes(process, hits) {
  const stacks = stacked(hits.filter((hit) => hit.series.kind === "span"), MAX_SPAN_LANES);
  const markers = hits.filter((hit) => hit.series.kind === "marker");
  const { thread, tid } = hits.at(-1);
  return [...stacks, markers]
    .filter((items) => items.length)
    .map((items) => Object.assign(makeLane(process, thread, items), { tid }));
}

class Model {
  constructor(data) {
    Object.assign(this, data);
    this.duration = Math.max(data.report.duration_ns, 1);
    this.processes = [];
    const ancestors = [];
    for (const facts of data.report.processes) {
      const process = new Process(facts, ancestors[facts.depth - 1]);
      process.parent?.children.push(process);
      this.processes.push((ancestors[facts.depth] = process));
    }
    for (const { parent, below, failed } of [...this.processes].reverse()) {
      if (!parent) continue;
      parent.below.count += below.count + 1;
      parent.below.failed += below.failed + Number(failed);
    }
    this.hits = data.series.flatMap((series) => {
      series.colour = colourOf(series.name);
      const owned = series.kind === "marker" || series.kind === "span";
      return series.hits.map((hit) => new Hit(series, owned ? this.processes[hit[0]] : null, hit));
    });
    this.hits.sort((a, b) => a.start - b.start || b.end - a.end);
    this.globalLanes = [];
    for (const [process, hits] of groupBy(this.hits, (hit) => hit.process)) {
      if (process) {
        const threads = [...groupBy(hits, (hit) => hit.tid)].sort(([a], [b]) => a - b);
        process.lanes = threads.flatMap(([, own]) => threadLanes(process, own));
      } else {
        const groups = groupBy(hits.filter((hit) => hit.series.kind !== "gap"),
          (hit) => GLOBAL_LANES[hit.series.kind] ?? hit.name);
        this.globalLanes = [
          ...stacked(hits.filter((hit) => hit.series.kind === "gap"), MAX_GAP_LANES)
            .map((items) => makeLane(null, "gaps", items)),
          ...[...groups].map(([label, items]) => makeLane(null, label, items)),
        ];
      }
    }
  }

  // Those to fold at first, so that a large tree opens as an outline. Roots stay open.
  deepProcesses() {
    if (this.processes.length <= OPENING_ROWS) return [];
    const depths = this.processes.map((process) => process.facts.depth).sort((a, b) => a - b);
    const deepestShown = Math.max(depths[OPENING_ROWS] - 1, 1);
    return this.processes.filter((it) => it.facts.depth >= deepestShown && it.children.length);
  }

  // Processes, then hits, that hold every word of the query.
  search(query) {
    const wanted = query.toLowerCase().split(/\s+/).filter(Boolean);
    return [...this.processes, ...this.hits].filter((item) => {
      item.haystack ??= item.words.toLowerCase();
      return wanted.every((word) => item.haystack.includes(word));
    });
  }

  // The rows to show: all, or those of `matches` and their ancestors.
  rows(matches) {
    const wanted = matches && new Set();
    for (const item of matches ?? []) {
      wanted.add(item.row);
      for (let at = item.process; at && !wanted.has(at); at = at.parent) wanted.add(at);
    }
    const isWanted = (thing) => !wanted || wanted.has(thing);
    const rows = this.globalLanes.filter(isWanted);
    let hiddenBelow = Infinity;
    for (const process of this.processes) {
      if (process.facts.depth > hiddenBelow || !isWanted(process)) continue;
      const folded = process.collapsed && !wanted;
      hiddenBelow = folded ? process.facts.depth : Infinity;
      rows.push(process.row);
      if (!folded) process.lanes.filter(isWanted).forEach((lane) => rows.push(lane));
    }
    return rows;
  }

  // How many processes live, on average, in each of `bins` equal parts of the recording.
  concurrency(bins) {
    const parts = new Float64Array(bins + 1);
    const steps = new Float64Array(bins + 2);
    for (const process of this.processes) {
      for (const [time, sign] of [[process.start, 1], [process.end, -1]]) {
        const at = clamp(time / this.duration, 0, 1) * bins;
        parts[Math.floor(at)] += sign * (1 - (at % 1));
        steps[Math.floor(at) + 1] += sign;
      }
    }
    let whole = 0;
    return parts.slice(0, bins).map((part, bin) => part + (whole += steps[bin]));
  }
}

// The position of the first item that starts at `time` or later.
function firstFrom(items, time, low = 0) {
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].start < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
