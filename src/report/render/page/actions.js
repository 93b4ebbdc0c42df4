// What a user can do with the page, whether by a key, a button, a link or the URL.

const showsFlame = () => !byId("flame").hidden;
const focusChart = () => byId(showsFlame() ? "flame-scroller" : "scroller").focus();

function showMatchCount() {
  const { matches, selected } = showsFlame() ? flame : timeline;
  const place = matches ? matches.indexOf(selected) + 1 : 0;
  const share = showsFlame() ? `, ${flame.shareText(flame.matchedWeight)}` : "";
  byId("matches").textContent = matches
    ? (place ? `${grouped(place)} of ` : "") + counted(matches.length, "match") + share
    : "";
  byId("previous").disabled = byId("next").disabled = !matches?.length;
}

function showItem(item) {
  panel.show(item);
  byId("spoken").textContent = item
    ? oneLine(summaryLines(item).filter(Boolean).join(", "), 300)
    : "";
  showMatchCount();
}

function showCall(call) {
  panel.fill(callDetails(call, flame));
  byId("spoken").textContent = oneLine(call.title, 300);
  byId("weight").textContent = flame.weight === "time" ? "Weigh by count" : "Weigh by time";
  showMatchCount();
}

// The query whose matches are shown. The search box is ahead of it while the user types.
let searched = "";

function runSearch(evenIfSame = false) {
  const query = byId("search").value.trim();
  if (query === searched && !evenIfSame) return;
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
  if (!item) return;
  timeline.select(item);
  timeline.reveal(item);
}

function zoomTo(item) {
  go(item);
  timeline.view.frame(item);
}

// Goes to the match before or after the chosen one, around the ends.
function stepMatch(direction) {
  runSearch();
  const { matches, selected } = showsFlame() ? flame : timeline;
  if (!matches?.length) return;
  const at = matches.indexOf(selected);
  const next = matches.at((at < 0 ? Math.min(direction, 0) : at + direction) % matches.length);
  if (showsFlame()) flame.select(next);
  else go(next);
}

// Along a row; on a process, left folds it and right unfolds it.
function stepSideways(direction) {
  const { selected } = timeline;
  if (selected instanceof Process) timeline.fold([selected], direction < 0);
  else if (selected) go(neighbour(timeline, direction));
}

// Folding takes the lanes away, so their owner is chosen.
function toggleChosen() {
  const { selected } = timeline;
  if (!selected?.owner) return;
  if (isLane(selected.row)) {
    go(selected.owner);
    timeline.fold([selected.owner], true);
  } else {
    timeline.toggle(selected.owner);
  }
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

function showView(toFlame) {
  if (toFlame && !flame) {
    flame = new Flame(model.calls, showCall);
    showFlameLegend(flame.calls);
  }
  byId("flame").hidden = !toFlame;
  for (const id of ["chart", "fold", "overview"]) byId(id).hidden = toFlame;
  byId("weight").hidden = !toFlame || !flame.root.total.time;
  byId("switch").textContent = toFlame ? "Timeline" : "Flame graph";
  byId("search").placeholder = toFlame
    ? "Search functions and files"
    : 'Search: words, "a phrase", pid=42';
  showTooltip(null, null);
  runSearch(true);
}

function switchView() {
  if (!hasStacks) return;
  showView(!showsFlame());
  focusChart();
  if (showsFlame()) flame.select(flame.selected);
  else timeline.select(timeline.selected);
}

// What the URL holds.
function captureState() {
  const { selected, view } = timeline;
  const range = view.isZoomed && { from: view.from.toFixed(0), to: view.to.toFixed(0) };
  const calls = showsFlame() && {
    view: "flame",
    call: flame.selected.id,
    zoom: flame.zoomed.id,
    weight: flame.root.total.time && flame.weight === "count" && "count",
  };
  return { q: searched, item: selected?.id, ...range, ...calls };
}

function restoreState(state) {
  const toFlame = hasStacks && state.view === "flame";
  const item = state.item ? model.withId(state.item) : null;
  const [from, to] = [Number(state.from), Number(state.to)];
  byId("search").value = state.q ?? "";
  if (toFlame === showsFlame()) {
    runSearch();
  } else {
    showView(toFlame);
    focusChart();
  }
  timeline.select(item);
  if (Number.isFinite(from + to) && from < to) timeline.view.show(from, to);
  else timeline.view.fit();
  if (item) timeline.scrollTo(item);
  else if (timeline.view.isZoomed) timeline.scrollToView();
  if (toFlame) flame.restore(state.call, state.zoom, state.weight);
}
