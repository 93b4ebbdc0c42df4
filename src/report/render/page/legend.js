// What the colours mean. The overview's tables have those of markers that find no room here.

const LEGEND_ENTRIES = 20;

const legendEntry = (colour, text, shape) => element("li", {}, swatch(colour, shape), text);

function fillLegend(list, entries, others = []) {
  const rest = entries.length - LEGEND_ENTRIES;
  list.replaceChildren(...others, ...entries.slice(0, LEGEND_ENTRIES).map((make) => make()));
  if (rest > 0) list.append(element("li", {}, `and ${grouped(rest)} more`));
  list.hidden = !list.children.length;
}

function showTimelineLegend({ series, statistics, processes, hits }) {
  const names = [
    ...new Set([...series.filter((it) => it.isMarker), ...statistics].map((it) => it.name)),
  ];
  const shortNames = groupBy(names, withoutProvider);
  const entries = names.map((name) => () => {
    const short = withoutProvider(name);
    const text = shortNames.get(short).length > 1 ? name : short;
    return legendEntry(markerColour(name), searchLink(oneLine(text, 40), condition("name", name)));
  });
  fillLegend(
    byId("legend"),
    entries,
    [
      [...processes, ...series].some((it) => it.failed) &&
        legendEntry(FAILED_BAR, "failed or lost"),
      processes.some((it) => it.step) &&
        legendEntry("var(--ink)", searchLink("critical path", condition("critical", true)), "line"),
      hits.some((hit) => hit.status) && legendEntry("var(--danger)", "unfinished", "end"),
    ].filter(Boolean),
  );
}

function showFlameLegend(calls) {
  const files = new Set(calls.map((call) => call.file).filter(Boolean));
  fillLegend(
    byId("flame-legend"),
    [...files].map(
      (file) => () => {
        const q = condition("file", file);
        const entry = link(oneLine(baseName(file), 40), { view: "flame", q }, () => searchFor(q));
        return legendEntry(fileColour(file), entry);
      },
    ),
  );
}
