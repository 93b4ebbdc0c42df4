// Drawing. The work follows the pixels on screen, not the size of the recording.

const ROW_HEIGHT = 20;
const MAP_HEIGHT = 36;
const RULER_HEIGHT = MAP_HEIGHT + 22;
const BAR_INK = "#14202e";
const FAILED_BAR = "#f59b94";

// Where a row's label starts, given how deep its process is.
const indentOf = (depth) => 6 + Math.min(depth, 12) * 10;

class Pen {
  constructor(canvas, width, height) {
    const ratio = window.devicePixelRatio || 1;
    Object.assign(canvas, { width: Math.round(width * ratio), height: Math.round(height * ratio) });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    Object.assign(this, { width, height, context: canvas.getContext("2d") });
    const style = getComputedStyle(canvas);
    for (const name of ["paper", "shade", "line", "ink", "faint", "accent", "chosen", "danger"]) {
      this[name] = style.getPropertyValue(`--${name}`);
    }
    this.context.scale(ratio, ratio);
    this.context.font = `11px ${style.getPropertyValue("--mono")}`;
    this.context.textBaseline = "middle";
    this.letter = this.context.measureText("0").width;
  }

  box(colour, x, y, width, height, alpha = 1) {
    Object.assign(this.context, { fillStyle: colour, globalAlpha: alpha });
    this.context.fillRect(x, y, width, height);
    this.context.globalAlpha = 1;
  }

  // Cut to `room` pixels. Returns the width that it took.
  text(colour, text, x, y, room) {
    const letters = Math.floor(room / this.letter);
    if (letters < 3) return 0;
    let shown = oneLine(text, letters);
    if (shown.length > letters) shown = `${shown.slice(0, letters - 1)}…`;
    this.context.fillStyle = colour;
    this.context.fillText(shown, x, y, room);
    return shown.length * this.letter;
  }
}

function barOf(view, item) {
  const left = Math.max(view.x(item.start), view.left - 4);
  const right = Math.min(view.x(item.end), view.width + 4);
  return { left, width: Math.max(right - left, item.start === item.end ? 3 : 2) };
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
  let painted = -Infinity;
  for (let at = firstFrom(items, view.from - row.longest); at < items.length; ++at) {
    const hit = items[at];
    if (hit.start > view.to) break;
    if (hit.end < view.from) continue;
    const { left, width } = barOf(view, hit);
    if (left + width < painted + 1) continue;
    painted = left + width;
    const gap = width > 6 ? 1 : 0;
    const alarm = hit.series.kind === "gap" && width > 6 ? FAILED_BAR : pen.danger; // it has a label
    pen.box(hit.failed ? alarm : hit.colour, left, y + 3, width - gap, 14, alpha);
    if (hit.status) pen.box(pen.danger, left + width - 2, y + 3, 3, 14, alpha);
    if (hit.start === hit.end) {
      pen.box(pen.faint, left, y + 3, width, 2, alpha);
      const room = Math.min(view.x(items[at + 1]?.start ?? Infinity), view.width) - left - 12;
      if (room > 60 && alpha === 1) pen.text(pen.faint, hit.title, left + 7, y + 10.5, room);
    } else if (width > 30 && alpha === 1) {
      const start = Math.max(left, view.left);
      pen.text(BAR_INK, hit.title, start + 3, y + 10.5, left + width - start - 6);
    }
  }
}

function paintLabel(pen, view, row, above, y, searching) {
  const { process } = row;
  const middle = y + 10.5;
  const x = indentOf(process?.facts.depth ?? 0);
  const isLane = row !== process?.row;
  if (isLane && row.tid && row.tid === above?.tid && process === above.process) return;
  const id = String((isLane ? row.tid : process.facts.pid) ?? "");
  const idLeft = view.left - 8 - id.length * pen.letter;
  pen.text(pen.faint, id, idLeft, middle, 100);
  if (isLane) {
    const left = process ? x + 22 : x;
    pen.text(pen.faint, row.label, left, middle, idLeft - left - 4);
    return;
  }
  if (!searching && process.children.length + process.lanes.length) {
    pen.text(pen.faint, process.collapsed ? "▸" : "▾", x, middle, 30);
  }
  const { count, failed } = process.below;
  const hidden = process.collapsed && !searching && count ? ` +${grouped(count)}` : "";
  const room = idLeft - x - 16 - hidden.length * pen.letter;
  const taken = pen.text(process.failed ? pen.danger : pen.ink, process.name, x + 12, middle, room);
  pen.text(failed ? pen.danger : pen.faint, hidden, x + 12 + taken, middle, 100);
}

// From the parent's row down to the child's start, if both are on screen.
function paintDescent(pen, view, process, y, parentY) {
  const x = Math.round(view.x(process.start));
  if (process.start <= 0 || x < view.left || x > view.width) return;
  const top = (parentY ?? -ROW_HEIGHT) + ROW_HEIGHT - 2;
  const isNear = y - top < 8 * ROW_HEIGHT; // long lines cross many labels
  pen.box(pen.faint, x, top, 1, y + 2 - top, isNear ? 0.3 : 0.08);
}

function paintRows(pen, { view, rows, selected, matchesByRow }, scrollTop) {
  const first = Math.floor(scrollTop / ROW_HEIGHT);
  const shown = rows.slice(first, first + Math.ceil(pen.height / ROW_HEIGHT) + 1);
  const tops = new Map(shown.map((row, n) => [row, (first + n) * ROW_HEIGHT - scrollTop]));
  const chosenY = tops.get(selected?.row);
  const background = (width) => {
    pen.box(pen.paper, 0, 0, width, pen.height + 1); // the last pixel may be a part of one
    if (chosenY !== undefined) pen.box(pen.chosen, 0, chosenY, width, ROW_HEIGHT);
  };

  background(pen.width + 1);
  for (const time of view.ticks().times) {
    pen.box(pen.line, Math.round(view.x(time)), 0, 1, pen.height, 0.6);
  }
  for (const [row, y] of tops) {
    const { process } = row;
    if (row === process?.row && process.parent) {
      paintDescent(pen, view, process, y, tops.get(process.parent.row));
    }
  }
  for (const [row, y] of tops) {
    const matches = matchesByRow?.get(row);
    if (row === row.process?.row) {
      paintProcess(pen, view, row.process, y, matchesByRow && !matches ? 0.3 : 1);
    } else {
      paintHits(pen, view, row, row.items, y, matchesByRow ? 0.2 : 1);
      if (matches) paintHits(pen, view, row, matches, y, 1);
    }
  }
  if (chosenY !== undefined && selected.end >= view.from && selected.start <= view.to) {
    const { left, width } = barOf(view, selected);
    Object.assign(pen.context, { strokeStyle: pen.ink, lineWidth: 2 });
    pen.context.strokeRect(left - 1, chosenY + 1, width + 2, ROW_HEIGHT - 2);
  }

  background(view.left);
  pen.box(pen.line, view.left - 1, 0, 1, pen.height);
  shown.forEach((row, n) => paintLabel(pen, view, row, shown[n - 1], tops.get(row), matchesByRow));
  if (!rows.length) {
    const message = matchesByRow ? "Nothing matches." : "There is no process in this recording.";
    pen.text(pen.faint, message, view.left + 16, 30, pen.width);
  }
}

// Above, the whole recording with the part in view marked; below, the axis of that part.
function paintRuler(pen, { view, whole, live, failures, range }) {
  pen.box(pen.shade, 0, 0, pen.width + 1, pen.height + 1);
  const peak = Math.max(...live, 1);
  const binWidth = (whole.x(whole.duration) - whole.x(0)) / live.length;
  live.forEach((count, bin) => {
    const height = count > 1e-9 ? Math.max((count / peak) * (MAP_HEIGHT - 6), 1) : 0;
    const [x, next] = [bin, bin + 1].map((edge) => Math.round(whole.x(0) + edge * binWidth));
    pen.box(pen.accent, x, MAP_HEIGHT - height, next - x, height, 0.4);
  });
  for (const x of failures) pen.box(pen.danger, x - 1, MAP_HEIGHT - 8, 2, 8);
  const [left, right] = [whole.x(view.from), whole.x(view.to)];
  pen.box(pen.shade, view.left, 0, left - view.left, MAP_HEIGHT, 0.65);
  pen.box(pen.shade, right, 0, pen.width - right, MAP_HEIGHT, 0.65);
  if (view.span < whole.span * 0.999) {
    for (const x of [left, right]) pen.box(pen.accent, x - 1, 0, 2, MAP_HEIGHT);
  }
  const { step, times } = view.ticks();
  for (const time of times) {
    const x = Math.round(view.x(time));
    pen.box(pen.faint, x, MAP_HEIGHT + 6, 1, 16, 0.5);
    const label = offsetText(time, step);
    if (x + 4 + label.length * pen.letter > pen.width) continue;
    pen.text(pen.faint, label, x + 4, MAP_HEIGHT + 12, 200);
  }
  if (range) pen.box(pen.accent, range.left, range.top, range.right - range.left, range.height, 0.3);
  pen.text(pen.faint, `live processes, 0 to ${Math.ceil(peak - 1e-6)}`, 8, 19, view.left - 12);
  pen.text(pen.faint, `${durationText(view.span)} in view`, 8, MAP_HEIGHT + 12, view.left - 12);
  for (const y of [MAP_HEIGHT, RULER_HEIGHT - 1]) pen.box(pen.line, 0, y, pen.width, 1);
  pen.box(pen.line, view.left - 1, 0, 1, pen.height);
}
