// The overview's tables about PostgreSQL.

function statementRow(model, row) {
  const isStats = row.source === "stats";
  const time = isStats ? boundText : durationText;
  const query = conditions({
    type: isStats ? "stats" : "span",
    name: `postgresql:${isStats ? "statement" : row.source}`,
    shape: row.shape,
    ...model.jobOf(row),
  });
  const spread = dotted(
    `p50 ${time(row.p50_ns)}`,
    `p99 ${time(row.p99_ns)}`,
    row.unfinished && `${grouped(row.unfinished)} failed`,
    row.job,
  );
  return [
    withDetail(searchLink(row.shape, query), spread),
    grouped(row.count),
    durationText(row.count ? row.sum_ns : null),
    time(row.max_ns),
  ];
}

function lockWaitRow(model, row) {
  const text = `${row.mode} on ${row.lock}`;
  const span = model.hitAt(
    row.offset_ns,
    (hit) =>
      hit.name === "postgresql:lock__wait" &&
      hit.process.facts.proc_id === row.proc_id &&
      hit.detail(" job") === row.job,
  );
  const detail = dotted(row.unfinished && "not granted", row.statement ?? `pid ${row.pid}`);
  return [withDetail(span ? linkTo(span, text) : text, detail), durationText(row.duration_ns)];
}

function postgresqlTables(model) {
  const { statements, lock_waits: waits } = model.report.postgresql;
  return [
    table(
      "PostgreSQL statements",
      ["shape", "count", "total", "max"],
      highest(statements, (row) => row.sum_ns),
      (row) => statementRow(model, row),
    ),
    table(
      "PostgreSQL lock waits",
      ["lock", "time"],
      highest(waits, (row) => row.duration_ns ?? 0),
      (row) => lockWaitRow(model, row),
    ),
  ];
}
