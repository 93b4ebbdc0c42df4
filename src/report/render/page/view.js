// Which stretch of time is shown, and where on the canvas a time falls.

const NARROWEST_NS = 50;
const CLOCK_STEPS = [30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 86400].map((s) => s * 1e9);

class View {
  constructor(duration) {
    this.duration = duration;
    this.lowest = -duration * 0.005;
    this.highest = duration * 1.015;
    this.left = 0; // pixels that the labels take
    this.width = 1; // of the whole canvas
    this.fit();
  }

  get span() {
    return this.to - this.from;
  }
  get isZoomed() {
    return this.span < (this.highest - this.lowest) * 0.999;
  }
  get nsPerPixel() {
    return this.span / Math.max(this.width - this.left, 1);
  }

  x(time) {
    return this.left + (time - this.from) / this.nsPerPixel;
  }
  time(x) {
    return this.from + (x - this.left) * this.nsPerPixel;
  }

  show(from, to) {
    const span = Math.min(Math.max(to - from, NARROWEST_NS), this.highest - this.lowest);
    this.from = clamp((from + to - span) / 2, this.lowest, this.highest - span);
    this.to = this.from + span;
  }

  fit() {
    this.show(this.lowest, this.highest);
  }
  pan(ns) {
    this.show(this.from + ns, this.to + ns);
  }

  // A factor below 1 zooms in. The time `fixed` stays where it is.
  zoom(factor, fixed = this.from + this.span / 2) {
    const limited = Math.max(factor, NARROWEST_NS / this.span);
    this.show(fixed - (fixed - this.from) * limited, fixed + (this.to - fixed) * limited);
  }

  frame(item) {
    const start = Math.max(item.start, 0);
    const margin = (item.end - start) * 0.15 || this.span / 40;
    this.show(start - margin, item.end + margin);
  }

  // Round times, far enough apart for their labels.
  ticks() {
    const digits = Math.log10(Math.max(this.to, 1) / this.span);
    const least = Math.max(this.nsPerPixel * (80 + 7 * Math.max(digits, 0)), 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step =
      (least > 20e9 && CLOCK_STEPS.find((size) => size >= least)) ||
      [1, 2, 5, 10].map((times) => times * power).find((size) => size >= least);
    const first = Math.ceil(Math.max(this.from, 0) / step);
    const length = clamp(Math.floor(this.to / step) - first + 1, 0, 100);
    return { step, times: Array.from({ length }, (_, n) => (first + n) * step) };
  }
}
