// Binds the buttons, the keys and the search box to actions, and records each in the history.

const TYPING_PAUSE_MS = 120;

const BUTTONS = {
  "switch": switchView,
  "weight": () => flame.toggleWeight(),
  "previous": () => stepMatch(-1),
  "next": () => stepMatch(1),
  "zoom-in": () => (showsFlame() ? flame.zoom(flame.selected) : zoom(0.5)),
  "zoom-out": () => (showsFlame() ? flame.zoomOut() : zoom(2)),
  "fit": () => (showsFlame() ? flame.zoom(flame.root) : timeline.view.fit()),
  "fold": toggleAll,
  "overview": () => timeline.select(null),
};

const rowsOnScreen = () => Math.floor(timeline.scroller.clientHeight / ROW_HEIGHT) - 1;

const COMMON_KEYS = {
  "+": BUTTONS["zoom-in"],
  "=": BUTTONS["zoom-in"],
  "-": BUTTONS["zoom-out"],
  "0": BUTTONS.fit,
  "g": switchView,
  "n": (event) => stepMatch(event.shiftKey ? -1 : 1),
  "/": () => byId("search").select(),
};

const TIMELINE_KEYS = {
  ...COMMON_KEYS,
  "w": () => zoom(0.8),
  "s": () => zoom(1.25),
  "a": () => timeline.view.pan(-timeline.view.span / 10),
  "d": () => timeline.view.pan(timeline.view.span / 10),
  "f": () => timeline.selected && zoomTo(timeline.selected),
  "p": () => go(timeline.selected?.parent ?? timeline.selected?.owner),
  " ": toggleChosen,
  "enter": () => byId("panel").focus(),
  "escape": () => (timeline.selected ? timeline.select(null) : searchFor("")),
  "arrowup": () => go(rowsAway(timeline, -1)),
  "arrowdown": () => go(rowsAway(timeline, 1)),
  "pageup": () => go(rowsAway(timeline, -rowsOnScreen())),
  "pagedown": () => go(rowsAway(timeline, rowsOnScreen())),
  "home": () => go(rowsAway(timeline, -Infinity)),
  "end": () => go(rowsAway(timeline, Infinity)),
  "arrowleft": () => stepSideways(-1),
  "arrowright": () => stepSideways(1),
};

const FLAME_KEYS = {
  ...COMMON_KEYS,
  ...Object.fromEntries(["enter", "f", "w"].map((key) => [key, BUTTONS["zoom-in"]])),
  "s": BUTTONS["zoom-out"],
  "escape": BUTTONS.fit,
  "t": BUTTONS.weight,
  "arrowup": () => flame.selectCaller(),
  "arrowdown": () => flame.selectCallee(),
  "arrowleft": () => flame.selectSibling(-1),
  "arrowright": () => flame.selectSibling(1),
};

const MOVING_KEYS = /^(arrow.*|page.*|home|end)$/;
const ZOOMING_KEYS = /^[wsad+=-]$/;

// Keys that are often held or repeated make one step of the history together.
function activityOf(key) {
  if (ZOOMING_KEYS.test(key)) return "zoom";
  return MOVING_KEYS.test(key) || key === "n" ? "move" : null;
}

function onSearchKey(event) {
  if (event.key === "Enter") {
    runSearch();
    address.record("search");
    stepMatch(event.shiftKey ? -1 : 1);
    address.record("move");
  } else if (event.key === "Escape" || event.key === "ArrowDown") {
    event.preventDefault(); // which would clear the box
    focusChart();
  }
}

// The panel keeps the keys that scroll, and a link or a button those that press it.
function actionFor(key, target) {
  const isPressing = key === "enter" || key === " ";
  if (byId("panel").contains(target)) {
    if (key === "escape") return focusChart;
    if (isPressing || MOVING_KEYS.test(key)) return undefined;
  }
  if (MOVING_KEYS.test(key) && target.matches("#notices ul")) return undefined;
  if (isPressing && target.closest("a, button, summary")) return undefined;
  return (showsFlame() ? FLAME_KEYS : TIMELINE_KEYS)[key];
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === byId("search")) return onSearchKey(event);
  const key = event.key.toLowerCase();
  const action = actionFor(key, event.target);
  if (!action) return;
  event.preventDefault();
  if (MOVING_KEYS.test(key)) focusChart();
  action(event);
  timeline.redraw();
  address.record(activityOf(key));
}

function bindControls() {
  for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", action);
  document.addEventListener("keydown", onKey);
  // These reach the document after whatever handled them.
  for (const type of ["click", "dblclick"]) {
    document.addEventListener(type, () => {
      timeline.redraw();
      address.record();
    });
  }
  document.addEventListener("wheel", () => address.record("zoom"));
  let typing;
  byId("search").addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => {
      runSearch();
      address.record("search");
    }, TYPING_PAUSE_MS);
  });
}
