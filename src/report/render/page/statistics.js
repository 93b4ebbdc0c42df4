// The `stats` lines of a recording: for each marker or span, and each of its keys, a list of
// intervals. Both classes are items; see items.js.

const CHART_HEIGHT = 34;
const OPENING_KEYS = 8;

// What can be drawn of an interval. `rateText` takes an amount for each nanosecond.
const MEASURES = {
  count: { totalText: grouped, rateText: (rate) => `${roundedText(rate * 1e9)}/s` },
  time: { totalText: durationText, rateText: percentText },
  sum: { totalText: grouped, rateText: (rate) => `${roundedText(rate * 1e9)}/s` },
};

// "sender=<0.9.0> size=3", for a row of the report's `keys`.
function keyTitle({ by, key, keys }) {
  if (!keys) return `${by}=${key ?? "(other)"}`;
  return Object.entries(keys)
    .map(([name, value]) => `${name}=${value}`)
    .join(" ");
}

class Interval {
  constructor(
    owner,
    [start, length, count, time, unfinished, sum, max, p50, p99, isSliver],
    position,
  ) {
    Object.assign(this, { owner, start, end: start + length, count, time, sum, unfinished });
    Object.assign(this, { max, p50, p99, isSliver, position });
  }

  get id() {
    return `${this.owner.id}.${this.position}`;
  }
  get kind() {
    return "interval";
  }
  get name() {
    return this.owner.name;
  }
  get title() {
    return this.owner.title;
  }
  get status() {
    return this.owner.amountsText(this);
  }

  // The last interval of a run can be too short for a rate. It is drawn as if of the usual length.
  rate(measure) {
    return this[measure] / Math.max(lengthOf(this), this.isSliver ? this.owner.usualLength : 1);
  }
}

// All of one name or, if it has a parent, one key of that.
class Statistic {
  constructor(facts, { key, values, shape, intervals }, parent, position) {
    Object.assign(this, {
      facts,
      key,
      keys: values,
      shape,
      parent,
      children: [],
      lanes: [],
      name: facts.name,
    });
    Object.assign(this, { id: `s${position}`, kind: "stats", depth: parent ? 1 : 0 });
    this.colour = markerColour(facts.name);
    this.intervals = intervals.map((interval, at) => new Interval(this, interval, at));
    this.intervals.sort((a, b) => a.start - b.start);
    this.start = this.intervals[0].start;
    this.end = maxOf(this.intervals, (interval) => interval.end);
    const whole = longest(this.intervals.filter((interval) => !interval.isSliver));
    this.usualLength = whole.length
      ? lengthOf(whole[whole.length >> 1])
      : (parent?.usualLength ?? this.end - this.start);
    for (const amount of ["count", "time", "sum", "unfinished"]) {
      this[amount] = sumOf(this.intervals, (interval) => interval[amount]);
    }
    this.max = maxOf(this.intervals, (interval) => interval.max);
    this.measures = ["count", facts.sum_of && "sum", facts.is_span && "time"].filter(Boolean);
    // A key has room for one chart, of the measure that keys are ranked by.
    const charts = parent ? [this.leadingMeasure] : this.measures;
    this.row = Object.assign(makeRow(this, this.intervals), { charts });
    if (!parent) this.row.height = ROW_HEIGHT + charts.length * CHART_HEIGHT;
  }

  get owner() {
    return this;
  }
  get leadingMeasure() {
    return this.measures.at(-1);
  }
  get below() {
    return { count: this.children.length, failed: 0 };
  }
  get status() {
    return this.amountsText(this);
  }
  get keyText() {
    return this.key ?? "(other)";
  }
  get fullKey() {
    return keyTitle({ by: this.facts.by, key: this.key, keys: this.keys });
  }
  get title() {
    return this.parent
      ? `${this.parent.title} ${this.fullKey}`
      : dotted(withoutProvider(this.name), this.facts.job);
  }

  get label() {
    if (this.parent) return NOT_TEXT.test(this.keyText) ? this.fullKey : this.keyText;
    return this.facts.by ? `${this.title} by ${this.facts.by}` : this.title;
  }

  measureName(measure) {
    return measure === "sum" ? this.facts.sum_of : measure;
  }

  amountsText(amounts) {
    return this.measures
      .map(
        (measure) =>
          `${this.measureName(measure)} ${MEASURES[measure].totalText(amounts[measure])}`,
      )
      .join(", ");
  }

  get words() {
    return ["stats", this.name, this.title];
  }
  spellings() {
    return [this.title];
  }

  field(name) {
    if (name === "job") return this.facts.job;
    if (!this.parent) return undefined;
    if (name === "shape") return this.shape;
    if (name === "key" || name === this.facts.by) return this.keyText;
    return this.keys && Object.hasOwn(this.keys, name) ? this.keys[name] : undefined;
  }
}

// Each name, followed by its keys with the heaviest first. Each of the report's `keyRows` gets its
// `chart`, if there is one.
function makeStatistics(list, keyRows) {
  const idOf = (name, { job, by, sum_of: summed }, key, values) =>
    JSON.stringify([name, job || "", by, summed || "", key ?? null, by.includes(",") && values]);
  const rows = groupBy(keyRows, (row) => idOf(fullName(row), row, row.key, row.keys));
  let position = 0;
  const make = (facts, part, parent) => {
    const statistic = new Statistic(facts, part, parent, position++);
    if (facts.by && !parent) return statistic;
    for (const row of rows.get(idOf(facts.name, facts, part.key, part.values)) ?? [])
      row.chart = statistic;
    return statistic;
  };
  return list.flatMap((facts) => {
    const whole = make(facts, facts, null);
    const keys = facts.keys.map((part) => make(facts, part, whole));
    whole.children = highest(keys, (key) => key[key.leadingMeasure]);
    whole.collapsed = keys.length > OPENING_KEYS;
    return [whole, ...whole.children];
  });
}
