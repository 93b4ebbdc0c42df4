// Starts the page. Its scripts share one scope, in the order that src/report/meson.build gives.

const model = new Model(JSON.parse(byId("data").textContent));
const hasStacks = model.calls.nodes.length > 1;
let flame = null; // it is made when it is first shown

byId("switch").hidden = !hasStacks;
showHeader(model);
showTimelineLegend(model);
const panel = new Panel(model);
const timeline = new Timeline(model, showItem);
foldOnly(model.deepProcesses());
showView(false);
const address = new Address(captureState, restoreState);
bindControls();
