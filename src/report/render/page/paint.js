// Draws the rows. The work follows the pixels on screen, not the size of the recording.

// Where a row's label starts, given how deep its owner is.
const indentOf = (depth) => 6 + Math.min(depth, 12) * 10;

function barOf(view, item) {
  const left = Math.max(view.x(item.start), view.left - 4);
  const right = Math.min(view.x(item.end), view.width + 4);
  return { left, width: Math.max(right - left, item.start === item.end ? 4 : 2) };
}

function paintProcess(pen, view, process, y, alpha) {
  if (process.end < view.from || process.start > view.to) {
    const before = process.end < view.from;
    pen.text(pen.faint, before ? "‹" : "›", before ? view.left + 4 : view.width - 10, y + 10, 30);
    return;
  }
  const { left, width } = barOf(view, process);
  pen.box(process.failed ? FAILED_BAR : process.colour, left, y + 2, width, 16, alpha);
  if (process.failed) pen.box(pen.danger, left + width - 2, y + 2, 3, 16, alpha);
  if (process.step) pen.box(pen.ink, left, y + 16, width, 2, alpha);
  const note = process.failed ? `${process.status} · ` : "";
  const label = `${note}${process.title.slice(0, 400)}`;
  const start = Math.max(left, view.left);
  const inside = left + width - start - 8;
  const after = view.width - left - width - 10;
  const before = left - view.left - 10;
  const needed = Math.min(label.length, 40) * pen.letter;
  const outside = process.failed ? pen.danger : pen.faint;
  if (inside >= Math.min(needed, Math.max(after, before))) {
    pen.text(alpha < 1 ? pen.faint : BAR_INK, label, start + 4, y + 10.5, inside);
  } else if (after >= Math.min(needed, before)) {
    pen.text(outside, label, left + width + 6, y + 10.5, after);
  } else {
    const room = Math.min(before, (label.length + 0.5) * pen.letter);
    pen.text(outside, label, left - 5 - room, y + 10.5, room);
  }
}

function paintHits(pen, view, row, items, y, alpha) {
  const label = (colour, hit, x, room) =>
    pen.text(colour, barLabel(hit, pen.lettersIn(room)), x, y + 10.5, room);
  let painted = -Infinity;
  for (let at = firstFrom(items, view.from - row.longest); at < items.length; ++at) {
    const hit = items[at];
    if (hit.start > view.to) break;
    if (hit.end < view.from) continue;
    const { left, width } = barOf(view, hit);
    if (left + width < painted + 1) continue;
    painted = left + width;
    const gap = width > 6 ? 1 : 0;
    const alarm = width > 6 ? FAILED_BAR : pen.danger; // it has a label
    pen.box(hit.failed ? alarm : hit.colour, left, y + 3, width - gap, 14, alpha);
    if (hit.status) pen.box(pen.danger, left + width - 2, y + 3, 3, 14, alpha);
    if (hit.start === hit.end) pen.box(pen.faint, left, y + 3, width, 2, alpha);
    if (alpha < 1) continue;
    if (width > 30) {
      const start = Math.max(left, view.left);
      label(BAR_INK, hit, start + 3, left + width - start - 6);
    } else {
      const room =
        Math.min(view.x(items[at + 1]?.start ?? Infinity), view.width) - left - width - 8;
      if (room > 60) label(pen.faint, hit, left + width + 4, room);
    }
  }
}

function paintLaneLabel(pen, view, row, above, y) {
  if (row.tid && row.tid === above?.tid && row.owner === above.owner && row.label === above.label)
    return;
  const id = String(row.tid ?? "");
  const idLeft = view.left - 8 - id.length * pen.letter;
  const left = row.owner ? indentOf(row.owner.depth) + 22 : indentOf(0);
  pen.text(pen.faint, id, idLeft, y + 10.5, 100);
  pen.text(pen.faint, row.label, left, y + 10.5, idLeft - left - 4);
}

// On the right is the pid of a process, or the total of a key.
function paintOwnerLabel(pen, view, owner, hidden, y) {
  const middle = y + 10.5;
  const x = indentOf(owner.depth);
  const figure = String(owner.process?.facts.pid ?? keyTotalText(owner));
  const figureLeft = view.left - 8 - figure.length * pen.letter;
  pen.text(pen.faint, figure, figureLeft, middle, 200);
  if (owner.children.length + owner.lanes.length)
    pen.text(pen.faint, hidden.any ? "▸" : "▾", x, middle, 30);
  const more = hidden.count ? ` +${grouped(hidden.count)}` : "";
  const room = figureLeft - x - 16 - more.length * pen.letter;
  const taken = pen.text(
    owner.failed ? pen.danger : pen.ink,
    owner.label ?? owner.name,
    x + 12,
    middle,
    room,
  );
  pen.text(hidden.failed ? pen.danger : pen.faint, more, x + 12 + taken, middle, 100);
}

// From the parent's row down to the child's start, if both are on screen.
function paintDescent(pen, view, process, y, parentY) {
  const x = Math.round(view.x(process.start));
  if (process.start <= 0 || x < view.left || x > view.width) return;
  const top = (parentY ?? -ROW_HEIGHT) + ROW_HEIGHT - 2;
  const isNear = y - top < 8 * ROW_HEIGHT; // long lines cross many labels
  pen.box(pen.faint, x, top, 1, y + 2 - top, isNear ? 0.3 : 0.08);
}

function paintRow(pen, view, row, y, matchesByRow) {
  const matches = matchesByRow?.get(row);
  const alpha = matchesByRow && !matches ? 0.35 : 1;
  if (row.charts) {
    paintCharts(pen, view, row, y, alpha);
  } else if (!isLane(row)) {
    paintProcess(pen, view, row.process, y, alpha);
  } else {
    // A lane without a match was opened to be read.
    paintHits(pen, view, row, row.items, y, matches ? 0.2 : 1);
    if (matches) paintHits(pen, view, row, matches, y, 1);
  }
}

function paintRows(pen, { view, outline, selected, matchesByRow }, scrollTop) {
  const first = Math.max(outline.positionAt(scrollTop), 0);
  const shown = outline.rows.slice(first, outline.positionAt(scrollTop + pen.height) + 1);
  const tops = new Map(shown.map((row, n) => [row, outline.tops[first + n] - scrollTop]));
  const chosenY = tops.get(selected?.row);
  const background = (width) => {
    pen.box(pen.paper, 0, 0, width, pen.height + 1); // the last pixel may be a part of one
    if (chosenY !== undefined) pen.box(pen.chosen, 0, chosenY, width, selected.row.height);
  };

  background(pen.width + 1);
  for (const time of view.ticks().times) {
    pen.box(pen.line, Math.round(view.x(time)), 0, 1, pen.height, 0.6);
  }
  for (const [row, y] of tops) {
    const { process } = row;
    if (!isLane(row) && process?.parent)
      paintDescent(pen, view, process, y, tops.get(process.parent.row));
  }
  for (const [row, y] of tops) paintRow(pen, view, row, y, matchesByRow);
  if (chosenY !== undefined && selected.end >= view.from && selected.start <= view.to) {
    const { left, width } = barOf(view, selected);
    Object.assign(pen.context, { strokeStyle: pen.ink, lineWidth: 2 });
    pen.context.strokeRect(left - 1, chosenY + 1, width + 2, selected.row.height - 2);
  }

  background(view.left);
  pen.box(pen.line, view.left - 1, 0, 1, pen.height);
  shown.forEach((row, n) => {
    if (isLane(row)) paintLaneLabel(pen, view, row, shown[n - 1], tops.get(row));
    else paintOwnerLabel(pen, view, row.owner, outline.hiddenBy(row.owner), tops.get(row));
    if (row.charts && !row.owner.parent) paintChartLabels(pen, view, row, tops.get(row));
  });
  if (!outline.rows.length) {
    const message = matchesByRow ? "Nothing matches." : "There is no process in this recording.";
    pen.text(pen.faint, message, view.left + 16, 30, pen.width);
  }
}
