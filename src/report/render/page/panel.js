// The side panel: an overview of the recording, or the details of one item.

const PANEL_ROWS = 6;

const longest = (items) => [...items].sort((a, b) => b.end - b.start - (a.end - a.start));

class Panel {
  // `actions` has go(item), zoom(item) and search(query).
  constructor(model, actions) {
    Object.assign(this, { model, actions });
  }

  show(item) {
    let parts;
    if (!item) parts = this.overview();
    else parts = item instanceof Process ? this.process(item) : this.hit(item);
    this.fill(parts);
  }

  fill(parts) {
    byId("panel").replaceChildren(...parts.flat().filter(Boolean));
    byId("panel").scrollTop = 0;
  }

  link(text, action) {
    const onclick = (event) => {
      event.preventDefault();
      action();
    };
    return element("a", { href: "#", title: oneLine(text, 500), onclick }, oneLine(text, 120));
  }

  linkTo(item) { return this.link(item.title, () => this.actions.go(item)); }
  searchFor(query, text = query) { return this.link(text, () => this.actions.search(query)); }

  // Pairs with no value are left out.
  facts(pairs) {
    const known = pairs.filter(([, value]) => value !== null && value !== undefined);
    const cells = known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
    return element("dl", {}, ...cells);
  }

  // The first rows, and a link to all of them.
  table(title, headings, items, cellsOf) {
    if (!items.length) return [];
    const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
    const table = element("table", {}, row("th", headings));
    const more = element("p", { className: "more" });
    const extend = (count) => {
      const shown = table.rows.length - 1;
      table.append(...items.slice(shown, shown + count).map((item) => row("td", cellsOf(item))));
      const left = items.length - shown - count;
      more.replaceChildren(left > 0 ? this.link(`${grouped(left)} more`, () => extend(100)) : "");
    };
    extend(PANEL_ROWS);
    return [element("h3", {}, title), table, more];
  }

  processTable(title, processes) {
    return this.table(title, ["command", "status", "time"], processes, (process) => [
      this.linkTo(process),
      element("span", { className: process.failed ? "failed" : "" }, process.status),
      durationText(process.facts.duration_ns),
    ]);
  }

  overview() {
    const { report, processes, hits } = this.model;
    const ended = processes.filter(({ facts }) => facts.state === "ended");
    const cpu = report.programs.reduce((sum, program) => sum + program.cpu_ns, 0);
    const distinct = (field) => [...new Set(report.runs.flatMap((run) => run[field]))].join(", ");
    const named = ({ provider, name }) => this.searchFor(`${provider}:${name}`, name);
    const bound = (span, ns) => (span.from_buckets && ns ? "≤ " : "") + durationText(ns);
    const fired = report.markers.filter((marker) => marker.count);
    return [
      element("h2", {}, "Overview"),
      this.facts([
        ["began", `${report.begin.slice(0, 23).replace("T", " ")} UTC`],
        ["host", distinct("host") || null],
        ["CPU", ended.length ? `${durationText(cpu)}, by those that ended` : null],
        ["loss", this.model.loss.length ? "see above" : report.gaps.count ? "none counted" : "none"],
        ["gaps", report.gaps.count ? `${grouped(report.gaps.count)}, see above` : "none"],
        ["unmatched", distinct("unmatched") || null],
        ["no process for", distinct("unmatched_selectors") || null],
      ]),
      this.processTable("Failures", ended.filter((it) => it.failed).sort((a, b) => a.end - b.end)),
      this.processTable("Slowest processes", longest(ended)),
      this.table("CPU by program", ["program", "count", "CPU"], report.programs,
        (it) => [this.searchFor(it.name), grouped(it.count), durationText(it.cpu_ns)]),
      this.erlang(report.erlang).flat(),
      this.table("Spans", ["name", "count", "p50", "p99"],
        [...report.spans].sort((a, b) => b.sum_ns - a.sum_ns),
        (it) => [named(it), grouped(it.count), bound(it, it.p50_ns), bound(it, it.p99_ns)]),
      this.table("Slowest spans", ["span", "time"],
        longest(hits.filter((hit) => hit.series.kind === "span")),
        (span) => [this.linkTo(span), durationText(span.end - span.start)]),
      this.table("Markers", ["name", "count"], fired.sort((a, b) => b.count - a.count),
        (marker) => [named(marker), grouped(marker.count)]),
      this.table("Counts by key", ["key", "count"], report.keys,
        (row) => [`${row.name} ${row.by}=${row.key ?? "(other)"}`, grouped(row.count)]),
    ];
  }

  erlang({ connections, files, slowest_callbacks: callbacks, drivers, ports, openers, crashes }) {
    // A link to the hits that have these words, with a second line below it.
    const titled = (title, words, details) => element("div", {},
      this.searchFor(words.filter(Boolean).join(" "), title),
      element("div", { className: "detail" }, oneLine(details.filter(Boolean).join(" "), 120)));
    const bytes = (count) => element("span", { title: counted(count, "byte") }, sizeText(count));
    const channel = (row) => [
      titled(row.peer ?? "(no peer)", ["beam:io", row.port, row.peer, row.local],
        [row.kind, row.port, row.process]),
      bytes(row.bytes_in), bytes(row.bytes_out),
    ];
    const file = (row) => [
      titled(row.peer ? baseName(row.peer) : "(no path)", ["beam:io", row.peer], [row.process, row.peer]),
      bytes(row.bytes_in), bytes(row.bytes_out),
    ];
    const busiest = (field) => connections.filter((row) => row[field]).sort((a, b) => b[field] - a[field]);
    const load = (row) => [grouped(row.calls), bytes(row.output_bytes), bytes(row.control_bytes)];
    return [
      this.table("Erlang connections, by bytes in", ["peer", "in", "out"], busiest("bytes_in"), channel),
      this.table("Erlang connections, by bytes out", ["peer", "in", "out"], busiest("bytes_out"), channel),
      this.table("Erlang files", ["path", "read", "written"], files, file),
      this.table("Slowest Erlang callbacks", ["callback", "time"], callbacks, (row) => [
        titled(`${row.driver ?? "?"} ${row.callback}`, ["beam:callback", row.callback, row.port],
          [row.port, row.process, row.port_name]),
        durationText(row.duration_ns) + (row.unfinished ? "+" : ""),
      ]),
      this.table("Erlang drivers", ["driver", "calls", "output", "control"], drivers,
        (row) => [row.driver ? this.searchFor(row.driver) : "(unknown)", ...load(row)]),
      this.table("Erlang ports", ["port", "calls", "output", "control"], ports,
        (row) => [titled(row.port, [row.port], [row.driver, row.port_name !== row.driver && row.port_name]),
          ...load(row)]),
      this.table("Erlang port openers", ["process", "ports"], openers,
        (row) => [titled(row.process, [row.process], row.drivers), grouped(row.ports)]),
      this.table("Erlang crashes", ["reason", "count"], crashes, (row) => [
        titled(row.reason, ["process__exit", row.process], [row.process && `first ${row.process}`]),
        grouped(row.count),
      ]),
    ];
  }

  heading(item) {
    const zoom = element("button", { onclick: () => this.actions.zoom(item) }, "Zoom to it");
    return [element("h2", {}, oneLine(item.name, 200)), element("div", { className: "actions" }, zoom)];
  }

  process(process) {
    const { facts, parent } = process;
    const ended = facts.state === "ended";
    const cpu = `${durationText(facts.user_ns)} user, ${durationText(facts.system_ns)} system`;
    const command = process.argv.map(shellWord).join(" ");
    return [
      this.heading(process),
      command && element("pre", {}, command),
      this.facts([
        ["command", facts.inherited ? "its parent's; it did not exec" : facts.partial?.argv],
        ["status", element("span", { className: process.failed ? "failed" : "" }, process.status)],
        ["pid", facts.pid],
        ["parent", parent ? this.linkTo(parent) : facts.ppid || null],
        ["started", process.start < 0 ? facts.started : `at ${offsetText(process.start, 1e3)}`],
        ["duration", durationText(facts.duration_ns) + (ended ? "" : " or more")],
        ["CPU", ended ? cpu : null],
        ["peak RSS", facts.max_rss_kb ? sizeText(facts.max_rss_kb * 1024) : null],
        ["hits", facts.hits ? grouped(facts.hits) : null],
        ...["exe", "cwd", "uid", "container_id", "proc_id"].map((name) => [name, facts[name]]),
      ]),
      this.processTable("Children, slowest first", longest(process.children)),
    ];
  }

  showCall(call, flame) {
    const share = (amount) => `${flame.amountText(amount)}, ${flame.shareText(amount)}`;
    const linkTo = (other) => this.link(other.title, () => flame.select(other));
    const other = flame.weight === "time" ? ["hits", grouped(call.total.count)]
      : ["time", call.total.time ? durationText(call.total.time) : null];
    this.fill([
      element("h2", {}, oneLine(call.name, 1000)),
      this.facts([
        ["total", share(flame.weightOf(call))],
        ["self", share(call.self[flame.weight])],
        other,
        ["source", call.place || null],
        ["inlined into", call.inlined ? linkTo(call.parent) : null],
        ["file", call.file || null],
      ]),
      this.table("Below it", ["name", "share"], flame.heaviest(flame.callees(call)),
        (callee) => [linkTo(callee), flame.shareText(flame.weightOf(callee))]),
      this.table("Above it", ["name", "source"], call.stack.slice(1, -1),
        (caller) => [linkTo(caller), oneLine(baseName(caller.place), 24)]),
    ]);
  }

  hit(hit) {
    const notes = hit.pairs.filter(([name]) => name.startsWith(" "));
    const stack = notes.find(([name]) => name === " stack")?.[1];
    const { kind, seen, hits: kept } = hit.series;
    return [
      this.heading(hit),
      hit.args.length && [element("h3", {}, hit.process ? "Arguments" : "Details"), this.facts(hit.args)],
      element("h3", {}, kind),
      this.facts([
        ["at", offsetText(hit.start, 1)],
        ["duration", kind === "span" || kind === "gap" ? durationText(hit.end - hit.start) : null],
        ["process", hit.process && this.linkTo(hit.process)],
        ["tid", hit.tid || null],
        ...notes.filter(([name]) => name !== " stack").map(([name, value]) => [name.trim(), value]),
        ["on this page", `${grouped(kept.length)} of ${grouped(seen)} with this name`],
      ]),
      stack && [element("h3", {}, "Stack"), element("pre", {}, stack)],
    ];
  }
}
