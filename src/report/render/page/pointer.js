// Dragging on a canvas, and the tooltip.

const DRAG_PIXELS = 4;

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
  tooltip.replaceChildren(
    wrapped(
      lines
        .filter(Boolean)
        .map((line) => oneLine(line, 300))
        .join("\n"),
    ),
  );
  tooltip.style.left = "0";
  const below = event.clientY + 16;
  const fits = below + tooltip.offsetHeight < innerHeight;
  tooltip.style.top = `${fits ? below : event.clientY - tooltip.offsetHeight - 8}px`;
  const rightmost = Math.max(event.target.clientWidth - tooltip.offsetWidth - 4, 0);
  tooltip.style.left = `${Math.min(event.clientX + 12, rightmost)}px`;
}
