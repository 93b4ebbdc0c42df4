// The timeline's state, and what the mouse does to it.

const REACH_PIXELS = 5;

// Its title, then its length and how it ended.
function summaryLines(item) {
  return [
    item.title,
    dotted(item.end > item.start && durationText(lengthOf(item)), item.status),
    item.facts?.cause,
  ];
}

class Timeline {
  constructor(model, onSelect) {
    Object.assign(this, { model, onSelect, selected: null, range: null, pending: false });
    this.view = new View(model.duration);
    this.whole = new View(model.duration);
    this.outline = new Outline(model);
    this.scroller = byId("scroller");
    this.filter(null);
    this.resize();
    this.listenToRows(byId("rows"));
    this.listenToRuler(byId("ruler"));
    this.scroller.addEventListener("scroll", () => this.redraw());
    new ResizeObserver(() => this.resize()).observe(this.scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.resize());
  }

  get rows() {
    return this.outline.rows;
  }

  resize() {
    const width = this.scroller.clientWidth;
    if (!width && this.rowsPen) return; // the flame graph is shown
    const left = Math.round(clamp(width * 0.24, 130, 280));
    for (const view of [this.view, this.whole]) Object.assign(view, { width, left });
    this.rulerPen = new Pen(byId("ruler"), width, RULER_HEIGHT);
    this.rowsPen = new Pen(byId("rows"), width, this.scroller.clientHeight);
    this.live = this.model.concurrency(Math.max(Math.round((width - left) / 2), 1));
    const failed = this.model.processes.filter((process) => process.failed);
    this.failures = new Set(failed.map((process) => Math.round(this.whole.x(process.end))));
    this.paint();
  }

  paint() {
    this.pending = false;
    paintRuler(this.rulerPen, this);
    paintRows(this.rowsPen, this, this.scroller.scrollTop);
  }

  redraw() {
    if (!this.pending) requestAnimationFrame(() => this.paint());
    this.pending = true;
  }

  // Shows only these items and their ancestors; null shows all.
  filter(matches) {
    this.matches = matches;
    this.matchesByRow = matches && groupBy(matches, (item) => item.row);
    this.outline.filter(matches);
    this.layOut();
  }

  // During a search, a lane that has matches offers only those.
  itemsIn(row) {
    return (isLane(row) && this.matchesByRow?.get(row)) || row.items;
  }

  layOut() {
    this.outline.layOut();
    byId("extent").style.height = `max(100%, ${this.outline.tops.at(-1)}px)`;
    this.redraw();
  }

  fold(owners, folded) {
    for (const owner of owners) this.outline.fold(owner, folded);
    this.layOut();
  }

  toggle(owner) {
    this.fold([owner], !this.outline.hiddenBy(owner).any);
  }

  select(item) {
    this.selected = item;
    this.onSelect(item);
    this.redraw();
  }

  // Unfolds, scrolls and pans no more than it takes to bring an item on screen.
  reveal(item) {
    const { view } = this;
    this.scrollTo(item);
    if (item.end < view.from || item.start > view.to)
      view.pan(item.start - view.from - view.span / 3);
  }

  scrollTo(item) {
    const { scroller, outline } = this;
    if (!outline.rows.includes(item.row)) {
      outline.unfoldTo(item);
      this.layOut();
    }
    const top = outline.tops[outline.rows.indexOf(item.row)];
    const highest = top + item.row.height - scroller.clientHeight;
    const least = clamp(scroller.scrollTop, highest, top);
    const isNear = Math.abs(least - scroller.scrollTop) <= 2 * item.row.height;
    scroller.scrollTop = isNear ? least : (top + highest) / 2;
    this.redraw();
  }

  // In a long list, the rows on screen may all belong to another time.
  scrollToView() {
    const { rows, outline, scroller, view } = this;
    const beginsInView = ({ items }) => items[firstFrom(items, view.from)]?.start <= view.to;
    const [first, last] = [0, scroller.clientHeight].map((y) =>
      outline.positionAt(scroller.scrollTop + y),
    );
    if (rows.slice(first, last).some(beginsInView)) return;
    const wanted = rows.findIndex(beginsInView);
    if (wanted >= 0) scroller.scrollTop = outline.tops[wanted] - 2 * ROW_HEIGHT;
  }

  rowAt(event) {
    return this.rows[this.outline.positionAt(event.offsetY + this.scroller.scrollTop)];
  }

  // The nearest hit or interval within reach. A row that is no lane is otherwise its owner.
  itemAt(event) {
    const row = this.rowAt(event);
    if (!row) return null;
    if (event.offsetX < this.view.left) return row.owner;
    const items = this.itemsIn(row);
    const time = this.view.time(event.offsetX);
    let reach = REACH_PIXELS * this.view.nsPerPixel;
    let nearest = isLane(row) ? null : row.owner;
    for (let at = firstFrom(items, time - reach - row.longest); at < items.length; ++at) {
      if (items[at].start > time + reach) break;
      const distance = Math.max(items[at].start - time, time - items[at].end, 0);
      if (distance <= reach) [nearest, reach] = [items[at], distance];
    }
    return nearest;
  }

  isOnToggle(event) {
    const row = this.rowAt(event);
    return Boolean(row) && !isLane(row) && event.offsetX < indentOf(row.owner.depth) + 12;
  }

  hover(event) {
    const item = event && !event.buttons ? this.itemAt(event) : null;
    byId("rows").style.cursor = item ? "pointer" : "";
    showTooltip(event, item && summaryLines(item));
  }

  wheel(event, alwaysZoom) {
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : ROW_HEIGHT;
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    this.hover(null);
    if (sideways) {
      this.view.pan((event.deltaX || event.deltaY) * unit * this.view.nsPerPixel);
    } else if (alwaysZoom || event.ctrlKey || event.metaKey) {
      const fixed = this.view.time(Math.max(event.offsetX, this.view.left));
      this.view.zoom(Math.exp(clamp(event.deltaY * unit, -40, 40) / 100), fixed);
    } else {
      return;
    }
    event.preventDefault();
    this.redraw();
  }

  listenToRows(canvas) {
    canvas.addEventListener("wheel", (event) => this.wheel(event, false), { passive: false });
    canvas.addEventListener("pointermove", (event) => this.hover(event));
    canvas.addEventListener("pointerleave", () => this.hover(null));
    canvas.addEventListener("dblclick", (event) => {
      const item = this.isOnToggle(event) ? null : this.itemAt(event);
      if (item) this.view.frame(item);
      this.redraw();
    });
    onDrag(canvas, () => {
      const [from, top] = [this.view.from, this.scroller.scrollTop];
      return {
        move: (dx, dy) => {
          this.view.pan(from - dx * this.view.nsPerPixel - this.view.from);
          this.scroller.scrollTop = top - dy;
          this.redraw();
        },
        end: (dragged, event) => {
          if (dragged) return;
          const item = this.itemAt(event);
          if (this.isOnToggle(event)) this.toggle(item);
          else this.select(item);
        },
      };
    });
  }

  // A drag chooses a range, of the whole recording on the map or of the view on the axis.
  listenToRuler(canvas) {
    canvas.addEventListener("wheel", (event) => this.wheel(event, true), { passive: false });
    onDrag(canvas, ({ offsetX, offsetY }) => {
      const onMap = offsetY < MAP_HEIGHT;
      const scale = onMap ? this.whole : this.view;
      const band = onMap ? { top: 0, height: MAP_HEIGHT } : { top: MAP_HEIGHT, height: 22 };
      return {
        move: (dx) => {
          const ends = [offsetX, offsetX + dx].map((x) => clamp(x, scale.left, scale.width));
          this.range = { ...band, left: Math.min(...ends), right: Math.max(...ends) };
          this.redraw();
        },
        end: (dragged) => {
          const { range, view } = this;
          if (!dragged) view.pan(scale.time(offsetX) - view.from - view.span / 2);
          else if (range.right > range.left)
            view.show(scale.time(range.left), scale.time(range.right));
          this.range = null;
          this.scrollToView();
          this.redraw();
        },
      };
    });
  }
}
