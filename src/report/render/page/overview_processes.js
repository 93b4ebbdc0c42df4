// The overview's tables about processes: what failed, what was sent to them, and where time went.

function failureTables({ report, processes }) {
  const failed = processes.filter(({ facts }) => facts.exit_code);
  return [
    processTable(
      "Failures",
      failed.sort((a, b) => a.end - b.end),
    ),
    table("Failed execs", ["file", "count"], report.failed_execs, (row) => [
      withDetail(
        searchLink(
          row.filename ?? "(unknown)",
          conditions({ type: "exec_failed", name: row.error, filename: row.filename }),
        ),
        dotted(row.error, row.cause),
      ),
      grouped(row.count),
    ]),
    table("Signals", ["signal", "count"], report.signals, (row) => [
      withDetail(
        searchLink(
          `${row.signal} to ${row.target}`,
          conditions({
            type: "signal",
            name: row.signal,
            target: row.target,
            sender: row.sender?.comm ?? null,
          }),
        ),
        row.sender ? `from ${row.sender.comm}` : "from the kernel, or an unseen process",
      ),
      grouped(row.count),
    ]),
  ];
}

function buildTables(model, ended) {
  const path = model.report.critical_path;
  if (!path) return [];
  const share = (ns) => percentText(ns / (path.duration_ns || 1));
  const steps = model.processes.filter((process) => process.step);
  return [
    table(
      "Critical path",
      ["longest steps", "time", "share"],
      highest(steps, (it) => it.step.own_ns),
      (process) => [linkTo(process), durationText(process.step.own_ns), share(process.step.own_ns)],
    ),
    element(
      "p",
      { className: "note" },
      searchLink(`${counted(steps.length, "step")} in order`, condition("critical", true)),
      `, ${durationText(path.duration_ns)} in all`,
    ),
    table("Critical path by program", ["program", "time", "share"], path.programs, (row) => [
      searchLink(row.name, conditions({ critical: true, program: row.name })),
      durationText(row.own_ns),
      share(row.own_ns),
    ]),
    table(
      "Slowest by own time",
      ["command", "own", "time"],
      highest(ended, (it) => it.facts.own_ns),
      (process) => [
        linkTo(process),
        durationText(process.facts.own_ns),
        durationText(lengthOf(process)),
      ],
    ),
  ];
}

function timeTables(model) {
  const ended = model.processes.filter(({ facts }) => facts.state === "ended");
  return [
    buildTables(model, ended),
    processTable("Slowest processes", longest(ended)),
    table("CPU by program", ["program", "count", "CPU"], model.report.programs, (row) => [
      searchLink(row.name, conditions({ program: row.name, state: "ended" })),
      grouped(row.count),
      durationText(row.cpu_ns),
    ]),
  ];
}
