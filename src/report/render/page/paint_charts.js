// Draws statistics. An interval is as high as its rate, so its area is its count, time or sum.

// The mean rate in each column of pixels, and the highest. Intervals of runs that overlap add up.
function ratesInView(view, statistic, measure) {
  const stamp = `${view.from} ${view.to} ${view.width}`;
  if (statistic.drawn?.stamp !== stamp) statistic.drawn = { stamp };
  if (statistic.drawn[measure]) return statistic.drawn[measure];
  const columns = new Float64Array(view.width);
  const { items, longest: most } = statistic.row;
  for (let at = firstFrom(items, view.from - most); items[at]?.start <= view.to; ++at) {
    const rate = Math.abs(items[at].rate(measure));
    const left = Math.max(view.x(items[at].start), view.left);
    const right = Math.min(view.x(items[at].end), view.width);
    for (let x = Math.floor(left); x < right; ++x) {
      columns[x] += rate * (Math.min(x + 1, right) - Math.max(x, left));
    }
  }
  return (statistic.drawn[measure] = { columns, peak: maxOf(columns, (rate) => rate) });
}

// A key has the scale of its whole name, so that their heights compare. A line marks 100 % of the
// time, which threads together exceed, as does a long span in the interval where it ends.
function paintChart(pen, view, statistic, measure, bottom, height, alpha) {
  const { columns } = ratesInView(view, statistic, measure);
  const { peak } = ratesInView(view, statistic.parent ?? statistic, measure);
  pen.box(pen.line, view.left, bottom, view.width, 1);
  columns.forEach((rate, x) => {
    const high = rate > 0 ? clamp((rate / peak) * height, 1, height) : 0;
    if (high) pen.box(statistic.colour, x, bottom - high, 1, high, alpha);
  });
  if (measure === "time" && peak > 1)
    pen.box(pen.faint, view.left, Math.round(bottom - height / peak), view.width, 1, 0.35);
  if (statistic.usualLength / view.nsPerPixel < 5) return;
  const { items, longest: most } = statistic.row;
  for (let at = firstFrom(items, view.from - most); items[at]?.start <= view.to; ++at) {
    pen.box(pen.paper, Math.floor(view.x(items[at].end)), bottom - height, 1, height, 0.7);
  }
}

const chartBottom = (y, position) => y + ROW_HEIGHT + (position + 1) * CHART_HEIGHT - 3;

function paintCharts(pen, view, { owner, charts }, y, alpha) {
  if (owner.parent) {
    paintChart(pen, view, owner, charts[0], y + ROW_HEIGHT - 2, ROW_HEIGHT - 4, alpha);
    return;
  }
  const covered = view.duration - Math.min(owner.start, 0); // a first interval can begin earlier
  const share = owner.facts.is_span && `${percentText(owner.time / covered)} of the recording`;
  pen.text(
    pen.faint,
    dotted(owner.status, share),
    view.left + 6,
    y + 10.5,
    view.width - view.left - 12,
  );
  charts.forEach((measure, n) =>
    paintChart(pen, view, owner, measure, chartBottom(y, n), CHART_HEIGHT - 6, alpha),
  );
}

function paintChartLabels(pen, view, { owner, charts }, y) {
  const left = indentOf(0) + 12;
  charts.forEach((measure, n) => {
    const scale = `0 to ${MEASURES[measure].rateText(ratesInView(view, owner, measure).peak)}`;
    const label = `${owner.measureName(measure)}, ${scale}`;
    pen.text(
      pen.faint,
      label,
      left,
      chartBottom(y, n) - CHART_HEIGHT / 2 + 4,
      view.left - left - 4,
    );
  });
}

function keyTotalText(statistic) {
  const measure = statistic.leadingMeasure;
  return statistic.parent ? MEASURES[measure].totalText(statistic[measure]) : "";
}
