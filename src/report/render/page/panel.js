// The side panel: the overview, or the details of what is chosen.

const DETAILS = { process: processDetails, stats: statisticDetails, interval: intervalDetails };

class Panel {
  constructor(model) {
    Object.assign(this, { model, box: byId("panel") });
    // It is kept, so that it comes back as it was left.
    this.overview = { content: Panel.contentOf(overview(model)), scrollTop: 0 };
  }

  static contentOf(parts) {
    return element("div", {}, ...parts.flat(Infinity).filter(Boolean));
  }

  // Null shows the overview.
  show(item) {
    if (item) this.fill((DETAILS[item.kind] ?? hitDetails)(item, this.model));
    else this.replace(this.overview);
  }

  fill(parts) {
    this.replace({ content: Panel.contentOf(parts), scrollTop: 0 });
  }

  // The focus stays in the panel, though the link that had it goes.
  replace(next) {
    if (next === this.shown) return;
    const hadFocus = this.box.contains(document.activeElement);
    if (this.shown) this.shown.scrollTop = this.box.scrollTop;
    this.shown = next;
    this.box.replaceChildren(next.content);
    this.box.scrollTop = next.scrollTop;
    if (hadFocus) this.box.focus();
  }
}
