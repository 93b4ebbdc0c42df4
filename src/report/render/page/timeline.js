// The timeline's state, and what the mouse does to it.

const DRAG_PIXELS = 4;
const REACH_PIXELS = 5;

// Calls `move(dx, dy, event)` during a drag, then `end(dragged, event)`.
function onDrag(canvas, begin) {
  canvas.addEventListener("pointerdown", (down) => {
    if (down.button !== 0) return;
    const { move, end } = begin(down);
    const over = new AbortController();
    const listen = (type, action) => canvas.addEventListener(type, action, { signal: over.signal });
    let dragged = false;
    canvas.setPointerCapture(down.pointerId);
    listen("pointermove", (event) => {
      const [dx, dy] = [event.clientX - down.clientX, event.clientY - down.clientY];
      dragged ||= Math.hypot(dx, dy) > DRAG_PIXELS;
      if (dragged) move(dx, dy, event);
    });
    listen("pointerup", (event) => end(dragged, event));
    listen("lostpointercapture", () => over.abort());
  });
}

// Shows the lines near the pointer, within the canvas's width; without any, hides the tooltip.
function showTooltip(event, lines) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !lines;
  if (!lines) return;
  tooltip.textContent = lines.filter(Boolean).map((line) => oneLine(line, 300)).join("\n");
  tooltip.style.left = "0";
  const below = event.clientY + 16;
  const fits = below + tooltip.offsetHeight < innerHeight;
  tooltip.style.top = `${fits ? below : event.clientY - tooltip.offsetHeight - 8}px`;
  const rightmost = Math.max(event.target.clientWidth - tooltip.offsetWidth - 4, 0);
  tooltip.style.left = `${Math.min(event.clientX + 12, rightmost)}px`;
}

class Timeline {
  constructor(model, onSelect) {
    Object.assign(this, { model, onSelect, selected: null, range: null, pending: false });
    this.view = new View(model.duration);
    this.whole = Object.assign(new View(model.duration), { duration: model.duration });
    this.scroller = byId("scroller");
    this.filter(null);
    this.resize();
    this.listenToRows(byId("rows"));
    this.listenToRuler(byId("ruler"));
    this.scroller.addEventListener("scroll", () => this.redraw());
    new ResizeObserver(() => this.resize()).observe(this.scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.resize());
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
    this.layOut();
  }

  layOut() {
    this.rows = this.model.rows(this.matches);
    byId("extent").style.height = `max(100%, ${this.rows.length * ROW_HEIGHT}px)`;
    this.redraw();
  }

  fold(processes, collapsed) {
    for (const process of processes) process.collapsed = collapsed;
    this.layOut();
  }

  select(item) {
    this.selected = item;
    this.onSelect(item);
    this.redraw();
  }

  // Unfolds, scrolls and pans no more than it takes to bring an item on screen.
  reveal(item) {
    const folded = [];
    let above = item instanceof Process ? item.parent : item.process;
    for (; above; above = above.parent) if (above.collapsed) folded.push(above);
    if (folded.length) this.fold(folded, false);
    const { scroller, view } = this;
    const top = this.rows.indexOf(item.row) * ROW_HEIGHT;
    const highest = top + ROW_HEIGHT - scroller.clientHeight;
    const least = clamp(scroller.scrollTop, highest, top);
    const isNear = Math.abs(least - scroller.scrollTop) <= 2 * ROW_HEIGHT;
    scroller.scrollTop = isNear ? least : (top + highest) / 2;
    if (item.end < view.from || item.start > view.to) {
      view.pan(item.start - view.from - view.span / 3);
    }
    this.redraw();
  }

  // In a long list, the rows on screen may all belong to another time.
  scrollToView() {
    const { rows, scroller, view } = this;
    const beginsInView = ({ items }) => items[firstFrom(items, view.from)]?.start <= view.to;
    const first = Math.floor(scroller.scrollTop / ROW_HEIGHT);
    if (rows.slice(first, first + scroller.clientHeight / ROW_HEIGHT).some(beginsInView)) return;
    const wanted = rows.findIndex(beginsInView);
    if (wanted >= 0) scroller.scrollTop = (wanted - 2) * ROW_HEIGHT;
  }

  rowAt(event) {
    return this.rows[Math.floor((event.offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
  }

  // Anywhere in a process's row is that process. In a lane it is the nearest hit within reach.
  itemAt(event) {
    const row = this.rowAt(event);
    if (!row) return null;
    if (row === row.process?.row || event.offsetX < this.view.left) return row.process;
    const items = this.matchesByRow?.get(row) ?? row.items;
    const time = this.view.time(event.offsetX);
    let reach = REACH_PIXELS * this.view.nsPerPixel;
    let nearest = null;
    for (let at = firstFrom(items, time - reach - row.longest); at < items.length; ++at) {
      if (items[at].start > time + reach) break;
      const distance = Math.max(items[at].start - time, time - items[at].end, 0);
      if (distance <= reach) [nearest, reach] = [items[at], distance];
    }
    return nearest;
  }

  isOnToggle(event) {
    const row = this.rowAt(event);
    if (this.matches || !row?.process || row !== row.process.row) return false;
    return event.offsetX < indentOf(row.process.facts.depth) + 12;
  }

  hover(event) {
    const item = event && !event.buttons ? this.itemAt(event) : null;
    byId("rows").style.cursor = item ? "pointer" : "";
    const length = item && item.end > item.start ? durationText(item.end - item.start) : "";
    showTooltip(event, item && [item.title, [length, item.status].filter(Boolean).join(" · ")]);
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
          if (this.isOnToggle(event)) this.fold([item], !item.collapsed);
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
          else if (range.right > range.left) view.show(scale.time(range.left), scale.time(range.right));
          this.range = null;
          this.scrollToView();
          this.redraw();
        },
      };
    });
  }
}
