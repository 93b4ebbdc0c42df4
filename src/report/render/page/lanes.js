// Puts hits into rows. An owner, which is a process or a statistic, has a row of its own; any other
// row is a lane.

const ROW_HEIGHT = 20;
const MAX_SPAN_LANES = 24;
const MAX_GLOBAL_LANES = 6; // of one kind

// The lanes above the processes, in order.
const GLOBAL_LANES = {
  run: "runs",
  gap: "gaps",
  lost: "lost events",
  warning: "warnings",
  dump: "dumps",
};
// The lanes of a process, before those of its threads.
const PROCESS_LANES = { exec_failed: "failed execs", signal: "signals" };

// `items` are in order of start.
function makeRow(owner, items, label) {
  const process = owner instanceof Process ? owner : null;
  const row = { owner, process, label, items, height: ROW_HEIGHT, longest: maxOf(items, lengthOf) };
  for (const item of items) item.row = row;
  return row;
}

const isLane = (row) => row !== row.owner?.row;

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

// Gives each span of a thread the innermost one that holds it as its `parent`, and the `children`
// that it holds in turn.
function nest(spans) {
  const open = [];
  for (const span of spans) {
    while (open.length && open.at(-1).end < span.end) open.pop();
    span.parent = open.at(-1);
    if (span.parent) (span.parent.children ??= []).push(span);
    open.push(span);
  }
}

// Spans, then markers. Jobs may share a hit, so each has lanes of its own.
function threadLanes(process, hits, job) {
  const spans = hits.filter((hit) => hit.kind === "span");
  const { thread, tid } = hits.at(-1);
  nest(spans);
  return [...stacked(spans, MAX_SPAN_LANES), hits.filter((hit) => hit.kind === "marker")]
    .filter((items) => items.length)
    .map((items) => Object.assign(makeRow(process, items, dotted(thread, job)), { tid }));
}

// `hits` are those of one process, or those of none.
function makeLanes(process, hits) {
  const kinds = groupBy(hits, (hit) => hit.kind);
  const named = Object.entries(process ? PROCESS_LANES : GLOBAL_LANES).flatMap(([kind, label]) =>
    stacked(kinds.get(kind) ?? [], MAX_GLOBAL_LANES).map((items) => makeRow(process, items, label)),
  );
  const threads = groupBy(
    hits.filter((hit) => hit.series.isMarker),
    (hit) => hit.tid,
  );
  const perJob = ([, own]) =>
    [...groupBy(own, (hit) => hit.detail(" job"))].flatMap(([job, part]) =>
      threadLanes(process, part, job),
    );
  return [...named, ...[...threads].sort(([a], [b]) => a - b).flatMap(perJob)];
}
