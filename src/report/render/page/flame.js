// The flame graph: callers above, callees below, each as wide as its share of the hits or the time.

const FLAME_ROW = 18;
const CALL_FIELDS = new Set(["file", "source"]);

// The arguments of templates would fill a box before the function's own name begins.
function withoutTemplateArguments(name) {
  const shorter = name.replace(/(?<=\w)<[^<>]*>/g, "‹›");
  return shorter === name ? name : withoutTemplateArguments(shorter);
}

// One function at one place in the tree of calls. `self` and `total` are {count, time}.
class Call {
  constructor([name, file, source, inlined], parent, count, time, lines, id) {
    Object.assign(this, { id, name, file, source, inlined, parent, children: [] });
    this.lines = lines.sort((a, b) => a - b);
    this.depth = parent ? parent.depth + 1 : 0;
    this.self = { count, time };
    this.total = { count, time };
    parent?.children.push(this);
  }

  // "/src/main.c:7, 12"
  get place() {
    return this.source + (this.lines.length ? `:${this.lines.join(", ")}` : "");
  }
  get title() {
    return this.name + (this.inlined ? " (inlined)" : "");
  }
  get words() {
    return [this.title, this.file, this.source];
  }
  spellings() {
    return [this.title];
  }
  field(name) {
    return CALL_FIELDS.has(name) ? this[name] : undefined;
  }

  get label() {
    return (
      withoutTemplateArguments(this.title) + (this.source ? ` at ${baseName(this.place)}` : "")
    );
  }

  // Itself and its callers, the innermost first.
  get stack() {
    return this.parent ? [this, ...this.parent.stack] : [this];
  }
}

class Flame {
  constructor({ functions, nodes }, onSelect) {
    Object.assign(this, { onSelect, calls: [], boxes: [], matches: null, query: "" });
    for (const [parent, which, count, time, lines] of nodes) {
      // the root finds no parent
      this.calls.push(
        new Call(functions[which], this.calls[parent], count, time, lines, this.calls.length),
      );
    }
    for (const { parent, total, children } of [...this.calls].reverse()) {
      children.sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
      if (!parent) continue;
      parent.total.count += total.count;
      parent.total.time += total.time;
    }
    this.root = this.zoomed = this.selected = this.calls[0];
    this.weight = this.root.total.time ? "time" : "count";
    this.scroller = byId("flame-scroller");
    this.canvas = byId("flames");
    this.listen();
    new ResizeObserver(() => this.paint()).observe(this.scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.paint());
  }

  weightOf(call) {
    return call.total[this.weight];
  }
  shareText(amount) {
    return `${((100 * amount) / this.weightOf(this.root)).toFixed(1)}%`;
  }
  amountText(amount) {
    return this.weight === "time" ? durationText(amount) : counted(amount, "hit");
  }
  callees(call) {
    return call.children.filter((child) => this.weightOf(child));
  }
  heaviest(calls) {
    return [...calls].sort((a, b) => this.weightOf(b) - this.weightOf(a));
  }

  // Zooms out as far as it takes to show `call`, and in if it is too narrow to see.
  select(call) {
    if (!call) return;
    this.selected = call;
    const { stack } = call;
    if (!this.zoomed.stack.includes(call)) {
      while (!stack.includes(this.zoomed)) this.zoomed = this.zoomed.parent;
    }
    if (this.weightOf(call) * this.scroller.clientWidth < this.weightOf(this.zoomed) * 4) {
      this.zoomed = call;
    }
    this.paint();
    const top = call.depth * FLAME_ROW;
    const { scrollTop, clientHeight } = this.scroller;
    this.scroller.scrollTop = clamp(scrollTop, top + 2 * FLAME_ROW - clientHeight, top);
    this.onSelect(call);
  }

  zoom(call) {
    this.zoomed = call;
    this.select(call);
  }

  zoomOut() {
    this.zoom(this.zoomed.parent ?? this.root);
  }
  selectCaller() {
    this.select(this.selected.parent);
  }
  selectCallee() {
    this.select(this.heaviest(this.callees(this.selected))[0]);
  }

  selectSibling(direction) {
    const siblings = this.selected.parent ? this.callees(this.selected.parent) : [];
    this.select(siblings[siblings.indexOf(this.selected) + direction]);
  }

  toggleWeight() {
    if (!this.root.total.time) return;
    this.weight = this.weight === "time" ? "count" : "time";
    this.search(this.query);
    this.zoom(this.zoomed.stack.find((call) => this.weightOf(call)));
  }

  // Takes the ids and the weight from a URL, so any of them may be wrong.
  restore(selected, zoomed, weight) {
    this.weight = this.root.total.time && weight !== "count" ? "time" : "count";
    const find = (id) =>
      this.calls.find((call) => String(call.id) === id && this.weightOf(call)) ?? this.root;
    this.search(this.query);
    this.zoomed = find(zoomed);
    this.select(find(selected));
  }

  // Finds the calls that match, the heaviest first, and how much lies at or below them.
  search(query) {
    const drawn = this.calls.filter((call) => this.weightOf(call));
    const found = new Set(query ? search(drawn, query, CALL_FIELDS) : []);
    const covered = new Set();
    this.matchedWeight = 0;
    for (const call of this.calls) {
      if (!found.has(call) && !covered.has(call.parent)) continue;
      covered.add(call);
      this.matchedWeight += call.self[this.weight];
    }
    Object.assign(this, { query, found, matches: query ? this.heaviest(found) : null });
    this.paint();
  }

  // The zoomed call and its callers have the whole width. Boxes below half a pixel are left out.
  layOut(width) {
    const boxes = this.zoomed.stack.slice(1).map((call) => ({ call, left: 0, width, above: true }));
    const scale = width / this.weightOf(this.zoomed);
    const place = (call, left) => {
      boxes.push({ call, left, width: this.weightOf(call) * scale });
      for (const child of call.children) {
        if (this.weightOf(child) * scale >= 0.5) place(child, left);
        left += this.weightOf(child) * scale;
      }
    };
    place(this.zoomed, 0);
    return boxes;
  }

  paint() {
    const width = this.scroller.clientWidth;
    if (!width) return;
    this.boxes = this.layOut(width);
    const rows = this.boxes.reduce((most, { call }) => Math.max(most, call.depth + 1), 0);
    const pen = new Pen(this.canvas, width, rows * FLAME_ROW);
    for (const { call, left, width: wide, above } of this.boxes) {
      const y = call.depth * FLAME_ROW;
      const isMatch = this.found?.has(call);
      const isDim = !isMatch && (above || this.matches);
      const colour = isMatch ? MATCH_BAR : fileColour(call.file);
      pen.box(colour, left, y, wide - (wide > 3 ? 1 : 0), FLAME_ROW - 1, isDim ? 0.3 : 1);
      if (call.inlined) pen.box(colour, left, y - 1, wide - 1, 1); // joined to what holds its code
      if (wide < 8 + 3 * pen.letter) continue;
      pen.text(isDim ? pen.ink : BAR_INK, call.label, left + 4, y + FLAME_ROW / 2, wide - 8);
    }
    const chosen = this.boxes.find(({ call }) => call === this.selected);
    if (!chosen) return;
    Object.assign(pen.context, { strokeStyle: pen.ink, lineWidth: 2 });
    pen.context.strokeRect(
      chosen.left + 1,
      chosen.call.depth * FLAME_ROW + 1,
      chosen.width - 2,
      FLAME_ROW - 3,
    );
  }

  callAt({ offsetX: x, offsetY: y }) {
    const depth = Math.floor(y / FLAME_ROW);
    return this.boxes.find(
      ({ call, left, width }) => call.depth === depth && x >= left && x < left + width,
    )?.call;
  }

  listen() {
    this.canvas.addEventListener("click", (event) => {
      const call = this.callAt(event);
      if (call) this.zoom(call);
    });
    this.canvas.addEventListener("pointermove", (event) => {
      const call = this.callAt(event);
      const amount = call && this.weightOf(call);
      this.canvas.style.cursor = call ? "pointer" : "";
      showTooltip(
        event,
        call && [call.title, call.place, `${this.amountText(amount)}, ${this.shareText(amount)}`],
      );
    });
    this.canvas.addEventListener("pointerleave", (event) => showTooltip(event, null));
  }
}
