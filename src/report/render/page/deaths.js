// Why processes died and what they did last, as the report has it.

const DEATHS_IN_FULL = 3;
const LAST_EVENTS_IN_OVERVIEW = 4;

// The hit that one of a death's last events is, if the page had room for it.
function hitOfLastEvent(process, { type, offset_ns: time, tid, job }) {
  const isIt = (hit) =>
    hit.kind === type &&
    (hit.status ? hit.start : hit.end) === time &&
    (!hit.tid || (hit.tid === tid && hit.detail(" job") === job));
  for (const { items, longest: most } of process.lanes) {
    for (let at = firstFrom(items, time - most); items[at]?.start <= time; ++at) {
      if (isIt(items[at])) return items[at];
    }
  }
  return undefined;
}

// The latest first.
function lastEventsTable(process, title, events) {
  return table(
    title,
    ["last events", "before"],
    [...events].reverse(),
    (event) => {
      const hit = hitOfLastEvent(process, event);
      const text = withoutProviderOf(event);
      return [
        hit ? linkTo(hit, text) : oneLine(text, 120),
        durationText(Math.max(process.end - event.offset_ns, 0)),
      ];
    },
    events.length,
  );
}

const withoutProviderOf = ({ type, text }) =>
  type === "marker" || type === "span" ? withoutProvider(text) : text;

const alikeText = ({ alike }) => (alike.length ? `and ${grouped(alike.length)} more like it` : "");

function deathSections(model) {
  const { deaths, routine_ends: routine } = model.report;
  const card = (death) => {
    const process = model.processOf(death);
    const events = death.last_events.slice(-LAST_EVENTS_IN_OVERVIEW);
    return element(
      "div",
      { className: "death" },
      withDetail(
        linkTo(process),
        dotted(`pid ${death.pid}`, `at ${offsetText(death.offset_ns, 1e6)}`, alikeText(death)),
      ),
      element("p", { className: "failed" }, wrapped(death.cause)),
      ...lastEventsTable(process, null, events),
    );
  };
  if (!deaths.length) return [];
  return [
    element("h3", {}, "Deaths"),
    deaths.slice(0, DEATHS_IN_FULL).map(card),
    table("More deaths", ["command", "at"], deaths.slice(DEATHS_IN_FULL), (death) => [
      withDetail(linkTo(model.processOf(death)), dotted(death.cause, alikeText(death))),
      offsetText(death.offset_ns, 1e6),
    ]),
    routine &&
      element(
        "p",
        { className: "note" },
        searchLink(counted(routine, "routine end"), condition("routine", true)),
        " by a signal left out",
      ),
  ];
}

// Spelled as by stack_text() in hit_details.cpp.
function frameText({ function: name, inlined, offset, file, address, source, line }) {
  const place = source ? `\n  at ${source}${line ? `:${line}` : ""}` : "";
  const within = inlined ? " (inlined)" : `+0x${offset.toString(16)}`;
  return `${name ?? "?"}${within}  ${file ?? address}${place}`;
}

// Of a process that a signal ended.
function causeSections(model, process) {
  const { cause, killed_by: sender, oom_cgroup: cgroup, fault } = process.facts;
  const { death } = process;
  const killer = sender && model.processOf({ ...sender, offset_ns: process.end });
  return [
    element("p", { className: process.failed ? "failed" : "" }, wrapped(cause)),
    factList([
      [
        "sender",
        killer
          ? linkTo(killer)
          : sender && dotted(sender.exe ?? sender.comm, sender.uid !== null && `uid ${sender.uid}`),
      ],
      ["cgroup", cgroup],
      ["fault", fault && dotted(fault.code, fault.address, `thread ${fault.tid}`)],
      [
        "died like",
        death && model.processOf(death) !== process ? linkTo(model.processOf(death)) : null,
      ],
    ]),
    fault?.stack.length && [
      element("h3", {}, "Stack of the fault"),
      codeBlock(fault.stack.map(frameText).join("\n")),
    ],
    death &&
      model.processOf(death) === process && [
        lastEventsTable(process, "Before it died", death.last_events),
        processTable(
          "Died in the same way",
          death.alike.map((id) => model.processOf({ proc_id: id })),
        ),
      ],
  ];
}
