// The headline, and the notices of what the recording or the page lacks.

// A short list is open from the start.
function listNotice(className, summary, lines) {
  const items = lines.map((line) => element("li", {}, line));
  byId("notices").append(
    element(
      "details",
      { className, open: lines.length <= 3 },
      element("summary", {}, summary),
      element("ul", { tabIndex: 0 }, ...items),
    ),
  );
}

function showHeader(model) {
  const { report, processes, series, hits } = model;
  const failed = processes.filter((process) => process.failed).length;
  byId("headline").textContent = [
    durationText(report.duration_ns),
    counted(processes.length, "process") + (failed ? ` (${grouped(failed)} failed)` : ""),
    counted(report.events, "event"),
  ].join(" · ");
  if (processes.length) document.title = `${oneLine(processes[0].title, 60)} – proctap`;

  const notice = (className, text) => byId("notices").append(element("p", { className }, text));
  if (model.loss.length) notice("notice loss", `Loss: ${model.loss.join(" ")}`);
  if (model.gaps.summary) {
    listNotice("notice loss", `Gaps: ${model.gaps.summary}`, model.gaps.rows);
  }
  if (report.warnings.count) {
    const unlisted = report.warnings.rows.reduce(
      (left, row) => left - row.count,
      report.warnings.count,
    );
    const rest = unlisted ? [`and ${grouped(unlisted)} more, in the recording`] : [];
    listNotice("notice", counted(report.warnings.count, "warning"), [...model.warnings, ...rest]);
  }
  if (report.unknown_events) {
    notice("notice", `Ignored: ${counted(report.unknown_events, "event")} of unknown type.`);
  }
  if (model.calls.cut) {
    notice(
      "notice",
      `The flame graph had no room for all of ${counted(model.calls.cut, "stack")}, ` +
        "which end in [no room]. The folded export has them whole.",
    );
  }
  if (model.keys_dropped) {
    notice(
      "notice",
      "Only the heaviest keys of the statistics have charts, and a chart may lack the " +
        "start of its key. The chart of a whole name has everything.",
    );
  }
  const dropped =
    report.keys_dropped +
    report.incidents_dropped +
    report.erlang.rows_dropped +
    report.postgresql.rows_dropped;
  if (dropped) {
    notice(
      "notice",
      `${counted(dropped, "small row")} went to bound memory, so the overview's counts may be too low.`,
    );
  }
  const seen = sumOf(series, (each) => each.seen);
  if (hits.length < seen) {
    notice(
      "notice",
      `The timeline and its search have ${grouped(hits.length)} of ` +
        `${grouped(seen)} markers and spans: of each frequent name, the longest spans or a ` +
        "random share of the markers. The rest of the page covers all. " +
        "The Perfetto export has every one.",
    );
  }
}
