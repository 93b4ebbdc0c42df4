// The recording as things to draw, made from the data that html.cpp puts into the page.

const OPENING_ROWS = 300;
const FAILED_KINDS = ["lost", "gap", "exec_failed"];
const PLAIN_BAR = "#b4bdca";

class Model {
  constructor(data) {
    Object.assign(this, data);
    this.duration = Math.max(data.report.duration_ns, 1);
    this.readProcesses();
    this.readHits();
    this.statistics = makeStatistics(data.statistics, data.report.keys);
    this.nameDrivers();
    this.globalLanes = [];
    for (const [process, hits] of groupBy(this.hits, (hit) => hit.process)) {
      if (process) process.lanes = makeLanes(process, hits);
      else this.globalLanes = makeLanes(null, hits);
    }
    this.owners = [...this.statistics, ...this.processes];
  }

  readProcesses() {
    const ancestors = [];
    this.processes = this.report.processes.map(
      (facts, position) =>
        (ancestors[facts.depth] = new Process(facts, ancestors[facts.depth - 1], position)),
    );
    for (const { parent, below, failed } of [...this.processes].reverse()) {
      if (!parent) continue;
      parent.below.count += below.count + 1;
      parent.below.failed += below.failed + Number(failed);
    }
    this.byProcId = groupBy(this.processes, (process) => process.facts.proc_id);
    for (const step of this.report.critical_path?.steps ?? []) this.processOf(step).step = step;
    for (const death of this.report.deaths) {
      for (const row of [death, ...death.alike.map((id) => ({ proc_id: id }))])
        this.processOf(row).death ??= death;
    }
  }

  // The process that a row of the report names, if it is a target. Another boot may have one with
  // the same id, so the row's time decides if it has one.
  processOf({ proc_id: id, offset_ns: time }) {
    const all = this.byProcId.get(id) ?? [];
    return all.find(({ start, end }) => start <= time && time <= end) ?? all[0];
  }

  // The condition that keeps a search to the job of a row of the report.
  jobOf(row) {
    return this.report.jobs.length ? { job: row.job ?? null } : {};
  }

  readHits() {
    let position = 0;
    this.series = highest(this.series, (series) => series.seen); // the frequent get colours first
    for (const series of this.series) {
      series.isMarker = series.kind === "marker" || series.kind === "span";
      series.failed = FAILED_KINDS.includes(series.kind);
      series.shortName = series.isMarker ? withoutProvider(series.name) : series.name;
      series.colour = series.isMarker ? markerColour(series.name) : PLAIN_BAR;
      series.items = series.hits.map(
        (hit) =>
          new Hit(
            series,
            series.kind in GLOBAL_LANES ? null : this.processes[hit[0]],
            hit,
            position++,
          ),
      );
    }
    this.hits = this.series.flatMap((series) => series.items);
    this.hits.sort((a, b) => a.start - b.start || b.end - a.end);
  }

  // Few of Erlang's driver markers name their driver. The report knows that of each port.
  nameDrivers() {
    const { ports, drivers } = this.report.erlang;
    const byPort = new Map(
      ports.map((row) => [`${row.proc_id} ${row.job} ${row.port}`, row.driver]),
    );
    const names = drivers
      .map((row) => row.driver)
      .filter(Boolean)
      .sort();
    for (const { name, items } of this.series) {
      if (!name.startsWith("erlang:driver__")) continue;
      for (const hit of items) {
        const [port, given] = [hit.detail("port"), hit.detail("name")];
        hit.driver =
          byPort.get(`${hit.process.facts.proc_id} ${hit.detail(" job")} ${port}`) ??
          (given && names.find((whole) => whole.startsWith(given)));
      }
    }
  }

  // Those to fold at first, so that a large tree opens as an outline. Roots stay open.
  deepProcesses() {
    if (this.processes.length <= OPENING_ROWS) return [];
    const depths = this.processes.map((process) => process.depth).sort((a, b) => a - b);
    const deepestShown = Math.max(depths[OPENING_ROWS] - 1, 1);
    return this.processes.filter((it) => it.depth >= deepestShown && it.children.length);
  }

  // Statistics, then processes, then hits.
  search(query) {
    if (!this.fields) {
      this.fields = new Set([
        ...PROCESS_FIELDS,
        "command",
        "program",
        "critical",
        "tid",
        "job",
        "key",
        "shape",
        "driver",
        "sender",
      ]);
      for (const { details } of this.hits) {
        for (let at = 0; at < details.length; at += 2) this.fields.add(details[at].trim());
      }
      for (const { facts } of this.statistics)
        facts.by.split(",").forEach((name) => this.fields.add(name));
    }
    return search([...this.owners, ...this.hits], query, this.fields);
  }

  // Null if there is no such item.
  withId(id) {
    const ownerId = id.split(".")[0];
    const owner = this.owners.find((it) => it.id === ownerId);
    const candidates = owner ? [owner, ...(owner.intervals ?? [])] : this.hits;
    return candidates.find((item) => item.id === id) ?? null;
  }

  // The hit that a row of the report is about, if the page had room for it.
  hitAt(start, isWanted) {
    for (let at = firstFrom(this.hits, start); this.hits[at]?.start === start; ++at) {
      if (isWanted(this.hits[at])) return this.hits[at];
    }
    return undefined;
  }

  // How many processes live, on average, in each of `bins` equal parts of the recording.
  concurrency(bins) {
    const parts = new Float64Array(bins + 1);
    const steps = new Float64Array(bins + 2);
    for (const process of this.processes) {
      for (const [time, sign] of [
        [process.start, 1],
        [process.end, -1],
      ]) {
        const at = clamp(time / this.duration, 0, 1) * bins;
        parts[Math.floor(at)] += sign * (1 - (at % 1));
        steps[Math.floor(at) + 1] += sign;
      }
    }
    let whole = 0;
    return parts.slice(0, bins).map((part, bin) => part + (whole += steps[bin]));
  }
}
