// Keeps the page's state in the fragment of its URL, for Back, for a reload and for sharing.

// Browsers refuse to change the history more often than about this.
const ADDRESS_PAUSE_MS = 350;

// A state is an object of texts. Empty ones are left out, and the rest are percent-encoded.
function fragmentOf(state) {
  return `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
}

class Address {
  // `capture()` returns the state, and `restore(state)` must take any that a user may have typed.
  constructor(capture, restore) {
    Object.assign(this, { capture, restore });
    addEventListener("popstate", () => this.load());
    this.load();
  }

  load() {
    clearTimeout(this.pause);
    Object.assign(this, { pause: null, unwritten: false, activity: null });
    this.restore(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
    this.fragment = fragmentOf(this.capture());
  }

  // Makes a step in the history if the state has changed. Changes in a row that name the same
  // `activity`, such as turning the wheel, are one step.
  record(activity = null) {
    const fragment = fragmentOf(this.capture());
    if (fragment === this.fragment) return;
    const goesOn = activity !== null && activity === this.activity;
    if (!goesOn) {
      this.write();
      history.pushState(null, "", fragment);
    }
    Object.assign(this, { fragment, activity, unwritten: goesOn });
    if (goesOn && !this.pause) this.write();
  }

  write() {
    clearTimeout(this.pause);
    this.pause = null;
    if (!this.unwritten) return;
    history.replaceState(null, "", this.fragment);
    this.unwritten = false;
    this.pause = setTimeout(() => this.write(), ADDRESS_PAUSE_MS);
  }
}
