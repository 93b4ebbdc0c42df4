// The overview's tables about Erlang.

// The report counts an opened port by whichever of these it has seen most often.
function openingCondition({ report }) {
  const rows = report.markers.filter(
    (row) => row.count && ["erlang:driver__start", "erlang:port__open"].includes(fullName(row)),
  );
  const [most] = highest(rows, (row) => row.count);
  return most ? { name: fullName(most) } : { name: "beam:callback", callback: "start" };
}

function erlangTables(model) {
  const {
    connections,
    files,
    slowest_callbacks: callbacks,
    drivers,
    ports,
    openers,
    crashes,
  } = model.report.erlang;
  // Each VM numbers its ports and processes from the same start.
  const vmOf = (row) => ({ proc_id: row.proc_id, ...model.jobOf(row) });
  const vms = new Set(
    [connections, files, callbacks, ports, openers].flat().map((row) => row.proc_id),
  );
  const cell = (first, row, ...details) =>
    withDetail(
      first,
      [vms.size > 1 && `pid ${row.pid}`, row.job, ...details].filter(Boolean).join(" "),
    );
  const bytes = (count) => element("span", { title: counted(count, "byte") }, sizeText(count));
  const channel = (title, row, ...details) => {
    const { kind, port, peer, local } = row;
    const query = conditions({ name: "beam:io", ...vmOf(row), kind, port, peer, local });
    return [
      cell(searchLink(title, query), row, ...details),
      bytes(row.bytes_in),
      bytes(row.bytes_out),
    ];
  };
  const connectionTable = (title, field) =>
    table(
      title,
      ["peer", "in", "out"],
      highest(
        connections.filter((row) => row[field]),
        (row) => row[field],
      ),
      (row) => channel(row.peer ?? "(no peer)", row, row.kind, row.port, row.process),
    );
  const driverLink = (text, fields) =>
    searchLink(text, `name^=erlang:driver__ ${conditions(fields)}`);
  const load = (row) => [grouped(row.calls), bytes(row.output_bytes), bytes(row.control_bytes)];
  // The report ranks within each job, and these tables are of all.
  const moved = (row) => row.bytes_in + row.bytes_out;
  const taken = (row) => row.duration_ns;
  const opened = (row) => row.ports;
  const busiest = (rows) => highest(rows, (row) => row.output_bytes);
  return [
    connectionTable("Erlang connections, by bytes in", "bytes_in"),
    connectionTable("Erlang connections, by bytes out", "bytes_out"),
    table("Erlang files", ["path", "read", "written"], highest(files, moved), (row) =>
      channel(row.peer ? baseName(row.peer) : "(no path)", row, row.process, row.peer),
    ),
    table("Slowest Erlang callbacks", ["callback", "time"], highest(callbacks, taken), (row) => {
      const text = `${row.driver ?? "?"} ${row.callback}`;
      const span = model.hitAt(
        row.offset_ns,
        (hit) =>
          hit.name === "beam:callback" &&
          hit.detail(" job") === row.job &&
          lengthOf(hit) === row.duration_ns,
      );
      return [
        cell(span ? linkTo(span, text) : text, row, row.port, row.process, row.port_name),
        durationText(row.duration_ns),
      ];
    }),
    table("Erlang drivers", ["driver", "calls", "output", "control"], busiest(drivers), (row) => [
      driverLink(dotted(row.driver ?? "(unknown)", row.job), {
        driver: row.driver,
        ...model.jobOf(row),
      }),
      ...load(row),
    ]),
    table("Erlang ports", ["port", "calls", "output", "control"], busiest(ports), (row) => [
      cell(
        driverLink(row.port, { ...vmOf(row), port: row.port }),
        row,
        row.driver,
        row.port_name !== row.driver && row.port_name,
      ),
      ...load(row),
    ]),
    table("Erlang port openers", ["process", "ports"], highest(openers, opened), (row) => [
      cell(
        searchLink(
          row.process,
          conditions({ ...openingCondition(model), ...vmOf(row), process: row.process }),
        ),
        row,
        ...row.drivers,
      ),
      grouped(row.ports),
    ]),
    table("Erlang crashes", ["reason", "count"], highest(crashes, (row) => row.count), (row) => [
      cell(
        searchLink(row.reason, conditions({ crash: row.reason, ...model.jobOf(row) })),
        row,
        row.process && `first ${row.process}`,
      ),
      grouped(row.count),
    ]),
  ];
}
