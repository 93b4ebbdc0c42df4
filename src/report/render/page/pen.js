// Boxes and text on a canvas, in the colours of the page's theme.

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

  lettersIn(room) {
    return Math.floor(room / this.letter);
  }

  // Cut to `room` pixels. Returns the width that it took.
  text(colour, text, x, y, room) {
    const letters = this.lettersIn(room);
    if (letters < 3) return 0;
    let shown = oneLine(text, letters);
    if (shown.length > letters) shown = `${shown.slice(0, letters - 1)}…`;
    this.context.fillStyle = colour;
    this.context.fillText(shown, x, y, room);
    return shown.length * this.letter;
  }
}
