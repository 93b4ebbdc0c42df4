// Colours are light enough for dark text in either theme. Red is kept for failures and loss.

const BAR_INK = "#14202e";
const FAILED_BAR = "#f59b94";
const MATCH_BAR = "#ffd83d";

// Returns a function that gives each name the next of `colours`, and begins again at their end.
function palette(colours) {
  const given = new Map();
  return (name) => {
    if (!given.has(name)) given.set(name, colours[given.size % colours.length]);
    return given.get(name);
  };
}

const PALE_COLOURS = [
  "#8fbcf5", "#93d5a8", "#f3cd7f", "#c3aef0", "#83d3d8",
  "#f2b58c", "#bdd684", "#e6aedb", "#a9b9d9", "#d6c6a2",
];
const programColour = palette(PALE_COLOURS);
const fileColour = palette(PALE_COLOURS);

// A marker is a few pixels wide and known only by its colour, so these are stronger and more.
const markerColour = palette([
  "#b692f6", "#3ec5a7", "#f5b322", "#58a6ff", "#ee87d2", "#94c840", "#f58e45", "#4ccbe8",
  "#bfa06c", "#97a3b6", "#dcd63c", "#8b93f8", "#dbc4ff", "#9cebd2", "#ffe09a", "#b6d9ff",
  "#6fae7c", "#c58aa6", "#d3efa0", "#6fa9b5",
]);
