// Which rows are shown, and where. An owner is open or folded. During a search it starts out in a
// third state, in which it shows only what leads to a match; what is opened or folded then is
// forgotten with the search.

class Outline {
  constructor(model) {
    this.model = model;
    this.filter(null);
  }

  // Null shows all.
  filter(matches) {
    this.wanted = matches && new Set();
    this.searchFolds = new Map();
    for (const item of matches ?? []) this.want(item);
  }

  want(item) {
    this.wanted.add(item.row);
    for (let at = item.owner; at && !this.wanted.has(at); at = at.parent) this.wanted.add(at);
  }

  // Undefined in the third state.
  isFolded(owner) {
    return this.wanted ? this.searchFolds.get(owner) : owner.collapsed;
  }

  fold(owner, folded) {
    if (this.wanted) this.searchFolds.set(owner, folded);
    else owner.collapsed = folded;
  }

  // Whether a child or a lane of `owner` has a row, given that the owner has one.
  shows(owner, part) {
    const folded = owner ? this.isFolded(owner) : undefined;
    return folded === undefined ? !this.wanted || this.wanted.has(part) : !folded;
  }

  // Makes sure that the item has a row.
  unfoldTo(item) {
    if (this.wanted) this.want(item);
    for (let at = isLane(item.row) ? item.owner : item.owner.parent; at; at = at.parent) {
      if (this.isFolded(at)) this.fold(at, this.wanted ? undefined : false);
    }
  }

  // What an owner does not show: how many processes or keys, how many of those failed, and whether
  // there is anything at all.
  hiddenBy(owner) {
    const children = owner.children.filter((child) => !this.shows(owner, child));
    return {
      count: sumOf(children, (child) => 1 + child.below.count),
      failed: sumOf(children, (child) => Number(child.failed ?? 0) + child.below.failed),
      any: children.length > 0 || owner.lanes.some((lane) => !this.shows(owner, lane)),
    };
  }

  // Sets `rows`, and `tops`, which has one more entry for the bottom of the last row.
  layOut() {
    const rows = this.model.globalLanes.filter((lane) => this.shows(null, lane));
    let hiddenBelow = Infinity;
    for (const owner of this.model.owners) {
      if (owner.depth > hiddenBelow) continue;
      const isShown = this.shows(owner.parent, owner);
      hiddenBelow = isShown ? Infinity : owner.depth;
      if (!isShown) continue;
      rows.push(owner.row);
      for (const lane of owner.lanes) if (this.shows(owner, lane)) rows.push(lane);
    }
    this.rows = rows;
    this.tops = [0];
    for (const row of rows) this.tops.push(this.tops.at(-1) + row.height);
  }

  // The position of the row at that height, which is `rows.length` below the last.
  positionAt(y) {
    return firstWhere(this.tops, (top) => top > y) - 1;
  }
}
