// What can be chosen on the timeline. Times are nanoseconds since the recording's first event.
//
// Every item has an `id` for the URL, a `kind`, a `name`, a `title`, a `start`, an `end`, the `row`
// that it is drawn in, and the `owner` that this row folds into. Those that a search can find also
// have `words`, `field()` and `spellings()`; query.js says what these mean.

const PROCESS_FIELDS = ["pid", "ppid", "proc_id", "comm", "exe", "cwd", "uid", "state", "routine"];

class Process {
  constructor(facts, parent, position) {
    Object.assign(this, { facts, parent, children: [], lanes: [], collapsed: false });
    Object.assign(this, { id: `p${position}`, kind: "process", depth: facts.depth });
    this.below = { count: 0, failed: 0 }; // its descendants
    this.start = facts.offset_ns;
    this.end = this.start + facts.duration_ns;
    this.failed = Boolean(facts.signal ? !facts.routine : facts.exit_code);
    this.argv = facts.argv ?? [];
    this.title = facts.command;
    // A first word with a space is a title that the process gave itself, and no path.
    const [first = ""] = this.argv;
    const program = facts.inherited
      ? `(${facts.comm})`
      : first.includes(" ")
        ? first
        : baseName(first);
    this.name = facts.title ?? (program || facts.comm);
    this.colour = programColour(facts.title ? facts.comm : this.name);
    this.row = makeRow(this, [this]);
    parent?.children.push(this);
  }

  get owner() {
    return this;
  }
  get process() {
    return this;
  }

  // With its whole path, if it has a command line of its own.
  get command() {
    const isOwn = !this.facts.inherited && this.argv.join(" ") !== this.facts.title;
    return isOwn ? this.argv.map(shellWord).join(" ") : this.title;
  }

  get status() {
    const { signal, core_dumped: core, exit_code: code, state } = this.facts;
    if (signal) return core ? `${signal}, core dumped` : signal;
    return Number.isInteger(code) ? `exit ${code}` : state;
  }

  get words() {
    const { pid, exe, comm, cause } = this.facts;
    return [
      pid,
      exe,
      comm,
      this.title,
      this.command,
      this.argv.join(" "),
      this.status,
      cause,
      this.failed && "failed",
    ];
  }

  spellings() {
    return [this.title, this.command, this.facts.rerun ?? ""];
  }

  field(name) {
    const { facts } = this;
    switch (name) {
      case "command":
        return this.command;
      case "program":
        return facts.exe === null ? facts.comm : baseName(facts.exe);
      case "critical":
        return Boolean(this.step);
      case "status":
        return facts.signal ?? this.status;
      default:
        return PROCESS_FIELDS.includes(name) ? facts[name] : undefined;
    }
  }
}

// One line of the recording: a marker, a span, a loss, a gap and so on.
class Hit {
  constructor(series, process, [, tid, start, duration, details], position) {
    Object.assign(this, { series, process, tid, start, end: start + duration, details, position });
  }

  get id() {
    return `h${this.position}`;
  }
  get owner() {
    return this.process;
  }
  get kind() {
    return this.series.kind;
  }
  get name() {
    return this.series.name;
  }
  get colour() {
    return this.series.colour;
  }
  get failed() {
    return this.series.failed;
  }

  // [name, value] pairs. A name that starts with a space is about the hit, not an argument.
  get pairs() {
    const pairs = [];
    for (let at = 0; at < this.details.length; at += 2) pairs.push(this.details.slice(at, at + 2));
    return pairs;
  }

  detail(name) {
    for (let at = 0; at < this.details.length; at += 2) {
      if (this.details[at] === name) return this.details[at + 1];
    }
    return undefined;
  }

  get args() {
    return this.pairs.filter(([name]) => !name.startsWith(" "));
  }
  get thread() {
    return this.detail(" thread") ?? "";
  }
  get status() {
    return this.detail(" unfinished") ? "unfinished" : "";
  }

  get argumentTexts() {
    const { args } = this;
    if (this.kind === "signal") return args.map(([, sender]) => `from ${sender}`);
    return args.map(([name, value]) => (args.length > 1 ? `${name}=${value}` : value));
  }

  get title() {
    return [this.series.shortName, ...this.argumentTexts].join(" ");
  }

  get words() {
    const kind = this.kind === "marker" || this.kind === "span" ? "" : this.kind;
    return [kind, this.name, ...this.pairs.map((pair) => pair.join("="))];
  }

  // Most hits are ruled out by their name, without the cost of a title.
  spellings(wanted) {
    return wanted.startsWith(this.series.shortName) ? [this.title] : [];
  }

  field(name) {
    if (name.startsWith("args.")) return this.detail(name.slice("args.".length));
    if (name === "status") return this.status || this.detail(name);
    if (this.process && (name === "pid" || name === "proc_id")) return this.process.facts[name];
    if (name === "tid") return this.tid || undefined;
    return (
      this.detail(name) ?? this.detail(` ${name}`) ?? (name === "driver" ? this.driver : undefined)
    );
  }
}

const fullName = ({ provider, name }) => `${provider}:${name}`;
const withoutProvider = (name) => name.slice(name.indexOf(":") + 1);
