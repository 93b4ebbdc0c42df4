// Starts the page, and wires up the search box, the buttons and the keys.

const model = new Model(JSON.parse(byId("data").textContent));
const panel = new Panel(model, { go, zoom: zoomTo, search: searchFor });
const timeline = new Timeline(model, (item) => {
  panel.show(item);
  showMatchCount();
});

// It is made when it is first shown.
let flame = null;
const showsFlame = () => !byId("flame").hidden;
const hasStacks = model.calls.nodes.length > 1;

// A short list is open from the start.
function listNotice(className, summary, lines) {
  const items = lines.map((line) => element("li", {}, line));
  byId("notices").append(element("details", { className, open: lines.length <= 3 },
    element("summary", {}, summary), element("ul", {}, ...items)));
}

function showHeader() {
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
    const unlisted = report.warnings.rows.reduce((left, row) => left - row.count, report.warnings.count);
    const rest = unlisted ? [`and ${grouped(unlisted)} more, in the recording`] : [];
    listNotice("notice", counted(report.warnings.count, "warning"), [...model.warnings, ...rest]);
  }
  if (report.unknown_events) {
    notice("notice", `Ignored: ${counted(report.unknown_events, "event")} of unknown type.`);
  }
  if (model.calls.cut) {
    notice("notice", `The flame graph had no room for all of ${counted(model.calls.cut, "stack")}, ` +
      "which end in [no room]. The folded export has them whole.");
  }
  const seen = series.reduce((sum, each) => sum + each.seen, 0);
  if (hits.length < seen) {
    notice("notice", `The timeline and its search have ${grouped(hits.length)} of ` +
      `${grouped(seen)} markers and spans: of each frequent name, the longest spans or a random ` +
      "share of the markers. The rest of the page covers all. The Perfetto export has every one.");
  }
}

function showMatchCount() {
  const { matches, selected } = showsFlame() ? flame : timeline;
  const place = matches ? matches.indexOf(selected) + 1 : 0;
  const share = showsFlame() ? `, ${flame.shareText(flame.matchedWeight)}` : "";
  byId("matches").textContent =
    matches ? (place ? `${grouped(place)} of ` : "") + counted(matches.length, "match") + share : "";
  byId("previous").disabled = byId("next").disabled = !matches?.length;
}

let searched = "";
function runSearch() {
  const query = byId("search").value.trim();
  if (query === searched) return;
  searched = query;
  if (showsFlame()) {
    flame.search(query);
  } else {
    timeline.filter(query ? model.search(query) : null);
    timeline.scroller.scrollTop = 0;
    if (!query && timeline.selected) timeline.reveal(timeline.selected);
  }
  showMatchCount();
}

function searchFor(query) {
  byId("search").value = query;
  runSearch();
}

function go(item) {
  if (timeline.matches && !timeline.rows.includes(item.row)) searchFor("");
  timeline.select(item);
  timeline.reveal(item);
}

function zoomTo(item) {
  go(item);
  timeline.view.frame(item);
}

// Goes to the item before or after `from`, around the ends.
function step(items, from, direction, goTo = go) {
  if (!items?.length) return;
  const at = items.indexOf(from);
  goTo(items.at((at < 0 ? Math.min(direction, 0) : at + direction) % items.length));
}

function stepMatch(direction) {
  runSearch();
  if (showsFlame()) step(flame.matches, flame.selected, direction, (call) => flame.select(call));
  else step(timeline.matches, timeline.selected, direction);
}

function stepProcess(direction) {
  const shown = timeline.rows.filter((row) => row === row.process?.row).map((row) => row.process);
  step(shown, timeline.selected?.process, direction);
}

// Along a lane of hits; on a process, left folds it and right unfolds it.
function stepSideways(direction) {
  const { selected } = timeline;
  if (selected instanceof Hit) step(selected.row.items, selected, direction);
  else if (selected) timeline.fold([selected], direction < 0);
}

let folded = false;
function foldOnly(processes) {
  folded = processes.length > 0;
  timeline.fold(model.processes, false);
  timeline.fold(processes, true);
  byId("fold").textContent = folded ? "Expand" : "Collapse";
}

// A lone root stays open.
function toggleAll() {
  const children = model.processes.filter((process) => process.parent);
  const hasOneRoot = children.length > 0 && children.length === model.processes.length - 1;
  if (folded) foldOnly([]);
  else foldOnly(hasOneRoot ? children : model.processes);
}

// Keeps the chosen item in place, if it is in view.
function zoom(factor) {
  const { view, selected } = timeline;
  const middle = selected && (Math.max(selected.start, 0) + selected.end) / 2;
  view.zoom(factor, selected && middle > view.from && middle < view.to ? middle : undefined);
}

function showCall(call) {
  panel.showCall(call, flame);
  byId("weight").textContent = flame.weight === "time" ? "Weigh by count" : "Weigh by time";
  showMatchCount();
}

function switchView() {
  if (!hasStacks) return;
  const toFlame = !showsFlame();
  flame ??= new Flame(model.calls, showCall);
  byId("flame").hidden = !toFlame;
  for (const id of ["chart", "fold", "overview"]) byId(id).hidden = toFlame;
  byId("weight").hidden = !toFlame || !flame.root.total.time;
  byId("switch").textContent = toFlame ? "Timeline" : "Flame graph";
  byId("search").placeholder =
    toFlame ? "Search functions and files" : "Search commands, pids and markers";
  byId(toFlame ? "flame-scroller" : "scroller").focus();
  showTooltip(null, null);
  searched = null;
  runSearch();
  if (toFlame) flame.select(flame.selected);
  else timeline.select(timeline.selected);
}

const BUTTONS = {
  "switch": switchView,
  "weight": () => flame.toggleWeight(),
  "previous": () => stepMatch(-1),
  "next": () => stepMatch(1),
  "zoom-in": () => zoom(0.5),
  "zoom-out": () => zoom(2),
  "fit": () => timeline.view.fit(),
  "fold": toggleAll,
  "overview": () => timeline.select(null),
};

const KEYS = {
  "w": () => zoom(0.8),
  "s": () => zoom(1.25),
  "a": () => timeline.view.pan(-timeline.view.span / 10),
  "d": () => timeline.view.pan(timeline.view.span / 10),
  "+": BUTTONS["zoom-in"],
  "=": BUTTONS["zoom-in"],
  "-": BUTTONS["zoom-out"],
  "0": BUTTONS.fit,
  "f": () => timeline.selected && zoomTo(timeline.selected),
  "g": switchView,
  "/": () => byId("search").select(),
  "escape": BUTTONS.overview,
  "arrowup": () => stepProcess(-1),
  "arrowdown": () => stepProcess(1),
  "arrowleft": () => stepSideways(-1),
  "arrowright": () => stepSideways(1),
};

const FLAME_BUTTONS = {
  "zoom-in": () => flame.zoom(flame.selected),
  "zoom-out": () => flame.zoomOut(),
  "fit": () => flame.zoom(flame.root),
};

const FLAME_KEYS = {
  ...Object.fromEntries(["enter", "f", "w", "+", "="].map((key) => [key, FLAME_BUTTONS["zoom-in"]])),
  "s": FLAME_BUTTONS["zoom-out"],
  "-": FLAME_BUTTONS["zoom-out"],
  "0": FLAME_BUTTONS.fit,
  "escape": FLAME_BUTTONS.fit,
  "t": BUTTONS.weight,
  "g": switchView,
  "/": KEYS["/"],
  "arrowup": () => flame.selectCaller(),
  "arrowdown": () => flame.selectCallee(),
  "arrowleft": () => flame.selectSibling(-1),
  "arrowright": () => flame.selectSibling(1),
};

for (const [id, action] of Object.entries(BUTTONS)) {
  byId(id).addEventListener("click", () => {
    ((showsFlame() && FLAME_BUTTONS[id]) || action)();
    timeline.redraw();
  });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === byId("search")) {
    if (event.key === "Enter") stepMatch(event.shiftKey ? -1 : 1);
    return;
  }
  if (event.key === "Enter" && event.target.closest("a, button, summary")) return;
  const action = (showsFlame() ? FLAME_KEYS : KEYS)[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
  timeline.redraw();
});

let typing;
byId("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(runSearch, 120);
});

byId("switch").hidden = !hasStacks;
showHeader();
foldOnly(model.deepProcesses());
timeline.select(null);
