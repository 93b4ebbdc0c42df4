// What the panel shows while nothing is chosen: the report, with links to what each row counts.

function recordingFacts({ report, loss, processes }) {
  const distinct = (field) =>
    [...new Set(report.runs.flatMap((run) => run[field]))].join(", ") || null;
  const cpu = sumOf(report.programs, (program) => program.cpu_ns);
  const hasEnded = processes.some(({ facts }) => facts.state === "ended");
  return factList([
    ["began", `${report.begin.slice(0, 23).replace("T", " ")} UTC`],
    ["host", distinct("host")],
    ["jobs", report.jobs.join(", ") || null],
    ["CPU", hasEnded ? `${durationText(cpu)}, by those that ended` : null],
    ["loss", loss.length ? "see above" : report.gaps.count ? "none counted" : "none"],
    ["gaps", report.gaps.count ? `${grouped(report.gaps.count)}, see above` : "none"],
    ["unmatched", distinct("unmatched")],
    ["no process for", distinct("unmatched_selectors")],
  ]);
}

const hitsOfKind = (model, kind) => model.hits.filter((hit) => hit.kind === kind);

function runTable(model) {
  return table("Runs", ["began", "time"], hitsOfKind(model, "run"), (run) => [
    withDetail(
      linkTo(run, run.detail(" began").slice(0, 19).replace("T", " ")),
      dotted(run.detail("host"), run.detail(" run_id"), run.status && "no summary"),
    ),
    durationText(lengthOf(run)),
  ]);
}

function dumpTable(model) {
  return table("Dumps", ["trigger", "at", "events"], hitsOfKind(model, "dump"), (dump) => [
    linkTo(dump, dotted(dump.detail("trigger"), dump.detail(" job"))),
    offsetText(dump.end, 1e6),
    grouped(dump.detail("events")),
  ]);
}

// A row of the report counts lines of the recording, statistics, or both.
function namedLink(model, row, kind) {
  const name = fullName(row);
  const { job } = row;
  const charts = model.statistics.filter(
    (it) =>
      !it.parent &&
      it.name === name &&
      it.facts.is_span === (kind === "span") &&
      it.facts.job === (job ?? ""),
  );
  const hasLines = model.series.some((series) => series.kind === kind && series.name === name);
  const text = dotted(row.name, job);
  const target =
    charts.length === 1 && (!hasLines || job)
      ? linkTo(charts[0], text)
      : searchLink(
          text,
          conditions({ type: charts.length ? undefined : kind, name, ...model.jobOf(row) }),
        );
  return element("span", {}, swatch(markerColour(name)), target);
}

function keyCell(row) {
  const text = row.by ? keyTitle(row) : "(all)";
  return withDetail(
    row.chart ? linkTo(row.chart, text) : oneLine(text, 120),
    dotted(row.name, row.job, row.sum_of && `sum of ${row.sum_of}`),
  );
}

function markerTables(model) {
  const { report } = model;
  const spanRow = (row) => {
    const time = row.from_buckets ? boundText : durationText;
    const spread = dotted(
      `p50 ${time(row.p50_ns)}`,
      `p99 ${time(row.p99_ns)}`,
      row.unfinished && `${grouped(row.unfinished)} open`,
    );
    return [
      withDetail(namedLink(model, row, "span"), spread),
      grouped(row.count),
      durationText(row.sum_ns),
      time(row.max_ns),
    ];
  };
  const keyCells = (row) => [keyCell(row), grouped(row.count)];
  const timed = report.keys.filter((row) => row.sum_ns !== null);
  const summed = report.keys.filter((row) => Number.isFinite(row.sum));
  const plain = report.keys.filter((row) => row.sum_ns === null && !Number.isFinite(row.sum));
  return [
    table(
      "Spans",
      ["name", "count", "total", "max"],
      highest(report.spans, (row) => row.sum_ns),
      spanRow,
    ),
    spanTable("Slowest spans", longest(hitsOfKind(model, "span").filter((span) => !span.status))),
    spanTable(
      "Unfinished spans",
      hitsOfKind(model, "span").filter((span) => span.status),
    ),
    table(
      "Markers",
      ["name", "count"],
      highest(
        report.markers.filter((row) => row.count),
        (row) => row.count,
      ),
      (row) => [namedLink(model, row, "marker"), grouped(row.count)],
    ),
    table(
      "Time by key",
      ["key", "count", "total", "max"],
      highest(timed, (row) => row.sum_ns),
      (row) => [...keyCells(row), durationText(row.sum_ns), boundText(row.max_ns)],
    ),
    table(
      "Sums by key",
      ["key", "count", "sum"],
      highest(summed, (row) => row.sum),
      (row) => [...keyCells(row), grouped(row.sum)],
    ),
    table(
      "Counts by key",
      ["key", "count", "peak/s"],
      highest(plain, (row) => row.count),
      (row) => [...keyCells(row), row.peak_per_s === null ? "–" : roundedText(row.peak_per_s)],
    ),
  ];
}

function overview(model) {
  return [
    element("h2", {}, "Overview"),
    deathSections(model),
    model.report.deaths.length && element("h3", {}, "Recording"),
    recordingFacts(model),
    runTable(model),
    dumpTable(model),
    failureTables(model),
    postgresqlTables(model),
    erlangTables(model),
    markerTables(model),
    timeTables(model),
  ];
}
