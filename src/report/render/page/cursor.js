// Where the arrow keys lead on the timeline.

// The first of `items` that overlaps a stretch of time, or else the nearest.
function itemNear(row, items, start, end) {
  const after = firstFrom(items, start);
  for (let at = firstFrom(items, start - row.longest); at < after; ++at) {
    if (items[at].end > start) return items[at];
  }
  const [before, next] = [items[after - 1], items[after]];
  if (!before || !next) return before ?? next;
  return next.start - end <= start - before.end ? next : before;
}

// What to choose on coming to a row: something at the time of what is chosen now.
function entryTo(timeline, row) {
  const { selected, view } = timeline;
  if (!isLane(row) && !(row.charts && selected instanceof Interval)) return row.owner;
  const inView = (time) => clamp(time, view.from, view.to);
  return itemNear(
    row,
    timeline.itemsIn(row),
    inView(selected?.start ?? 0),
    inView(selected?.end ?? Infinity),
  );
}

// So many rows further down, or as far as there are any. It starts from the top of the screen.
function rowsAway(timeline, count) {
  const { outline, selected, scroller } = timeline;
  const from = outline.rows.indexOf(selected?.row);
  const start = from < 0 ? outline.positionAt(scroller.scrollTop) - Math.sign(count) : from;
  const row = outline.rows[clamp(start + count, 0, outline.rows.length - 1)];
  return row && row !== selected?.row ? entryTo(timeline, row) : selected;
}

// The next hit or interval of the row, or the same at its end.
function neighbour(timeline, direction) {
  const { selected, view } = timeline;
  const items = timeline.itemsIn(selected.row);
  const at = items.indexOf(selected);
  if (at >= 0) return items[at + direction] ?? selected;
  const time = selected instanceof Hit ? selected.start : direction > 0 ? view.from : view.to;
  return items[clamp(firstFrom(items, time) - Number(direction < 0), 0, items.length - 1)];
}
