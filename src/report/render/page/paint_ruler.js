// Draws the map of the whole recording and the time axis.

const MAP_HEIGHT = 36;
const RULER_HEIGHT = MAP_HEIGHT + 22;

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
  if (view.isZoomed) {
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
  if (range)
    pen.box(pen.accent, range.left, range.top, range.right - range.left, range.height, 0.3);
  pen.text(pen.faint, `live processes, 0 to ${Math.ceil(peak - 1e-6)}`, 8, 19, view.left - 12);
  pen.text(pen.faint, `${durationText(view.span)} in view`, 8, MAP_HEIGHT + 12, view.left - 12);
  for (const y of [MAP_HEIGHT, RULER_HEIGHT - 1]) pen.box(pen.line, 0, y, pen.width, 1);
  pen.box(pen.line, view.left - 1, 0, 1, pen.height);
}
