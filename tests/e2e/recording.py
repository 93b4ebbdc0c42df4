"""Made-up recordings whose every figure is known, and running `report` and `export` on them."""

import datetime
import json

from harness import REPO, parse_events

SAMPLE = REPO / "tests/recordings/schema-1.jsonl"
SECOND = 10**9
MS = 10**6
NARROW = {"COLUMNS": "80"}
NASTY = "</script><img src=x onerror=\"document.title='run'\"><!--\x1b[2J\x9b\u202e\r\n"


class Recording:
    """One run. Times are nanoseconds after its start; a process is the fields that name it."""

    def __init__(self, run_id="run", boot_id="boot", uptime=1000 * SECOND, day=1):
        self.lines = []
        self._uptime = uptime
        self._midnight = datetime.datetime(2026, 3, day)
        self._start = dict(schema=1, version="0.1.0", run_id=run_id, host="example",
                           boot_id=boot_id, kernel="6.12.0")
        self.add("start", 0, **self._start)

    def time(self, at):
        second = self._midnight + datetime.timedelta(seconds=at // SECOND)
        return f"{second.isoformat()}.{at % SECOND:09}Z"

    def add(self, kind, at, **fields):
        self.lines.append({"type": kind, "seq": len(self.lines), "time": self.time(at),
                           "boot_ns": self._uptime + at, **fields})

    def process(self, pid, at, parent=None):
        return {"pid": pid, "proc_id": f"{pid}-{self._uptime + at}", "comm": "sh",
                "ppid": parent["pid"] if parent else 1,
                "parent_id": parent["proc_id"] if parent else "1-0"}

    def present(self, at, process, argv, **more):
        began = int(process["proc_id"].split("-")[1]) - self._uptime
        self.add("present", at, **process, uid=0, exe=f"/bin/{argv[0]}", argv=argv,
                 started=self.time(began), **more)

    def fork(self, at, pid, parent):
        child = {**self.process(pid, at, parent), "comm": parent["comm"]}
        self.add("fork", at, **child, ptid=parent["pid"])
        return child

    def spawn(self, at, pid, argv, parent=None, **more):
        process = self.fork(at, pid, parent) if parent else self.process(pid, at)
        process["comm"] = argv[0][:15]
        fields = dict(uid=0, exe=f"/bin/{process['comm']}", filename=f"/bin/{process['comm']}",
                      argv=argv, cwd="/src", cgroup="/")
        self.add("exec", at + 1000 * bool(parent), **process, **fields | more)
        return process

    def exit(self, at, process, code=0, signal=None, **more):
        duration = self._uptime + at - int(process["proc_id"].split("-")[1])
        status = dict(signal=signal, core_dumped=True) if signal else dict(exit_code=code)
        fields = {key: value for key, value in process.items() if key != "parent_id"}
        self.add("exit", at, **fields, exe=f"/bin/{process['comm']}", **status,
                 duration_ns=duration, user_ns=duration // 2, system_ns=duration // 4,
                 max_rss_kb=2048, **more)

    def about(self, kind, at, process, **fields):
        self.add(kind, at, **{key: process[key] for key in ("pid", "proc_id", "comm")}, **fields)

    def hit(self, at, process, marker, args, duration=None, **more):
        provider, name = marker.split(":", 1)
        fields = {key: process[key] for key in ("pid", "proc_id", "comm")}
        fields |= {"tid": process["pid"], "provider": provider, "name": name, "args": args, **more}
        if duration is None:
            self.add("marker", at, **fields)
        else:
            self.add("span", at + duration, **fields, duration_ns=duration)

    def gap(self, at, number, reason, file=None, detail="", duration=None, **more):
        """One line of a gap that began `at`."""
        if duration is not None:
            more["duration_ns"] = duration
        self.add("gap", at + (duration or 0), reason=reason, id=number, file=file, detail=detail,
                 **more)

    def rotate(self, at):
        self.add("start", at, **self._start, repeat=True)

    def end(self, at, lost=0, hits=None, **more):
        self.add("summary", at, events={}, lost=lost, hits=hits or {}, unmatched=[], leaked=0,
                 **more)
        return self

    def bytes(self, first=0, last=None):
        return b"".join(json.dumps(line, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
                        for line in self.lines[first:last])

    def save(self, path, first=0, last=None):
        """The first lines are held to the schema, so that the tests read what proctap writes."""
        path.write_bytes(self.bytes(first, last))
        parse_events(self.bytes(0, 300))
        return path


def sender(process):
    """A process as `killed_by` has it."""
    return {**{key: process[key] for key in ("pid", "proc_id", "comm")},
            "exe": f"/bin/{process['comm']}", "uid": 1000}


def build():
    """A make with a compile that works, one that crashes, a subshell and a daemon."""
    recording = Recording()
    make = recording.spawn(0, 10, ["make", "-j2"])
    good = recording.spawn(10 * MS, 11, ["cc", "-c", "good file.c"], make)
    bad = recording.spawn(20 * MS, 12, ["cc", "-c", "bad.c"], make)
    assembler = recording.spawn(100 * MS, 13, ["as"], good)
    recording.exit(200 * MS, assembler)
    recording.exit(320 * MS, bad, signal="SIGSEGV")
    subshell = recording.fork(400 * MS, 14, make)
    recording.exit(405 * MS, subshell)
    recording.spawn(500 * MS, 15, ["daemon"], make)
    recording.exit(910 * MS, good)
    recording.exit(SECOND, make, code=2)
    return recording.end(SECOND)


def with_gaps():
    """44 gaps: two brief ones, one that ends, a flood, and one that a second file repeats."""
    recording = Recording()
    vm = recording.spawn(0, 10, ["vm"])
    whose = {key: vm[key] for key in ("pid", "proc_id", "comm")}
    recording.gap(MS, 1, "late", "/bin/vm", "it ran first", duration=2 * MS)
    recording.gap(10 * MS, 2, "late", "/bin/vm", "and again", duration=3 * MS)
    recording.gap(100 * MS, 3, "refused", "/lib/a.so", "no descriptor", **whose)
    recording.gap(200 * MS, 4, "semaphore", "/bin/vm", "it is in .bss")
    recording.gap(100 * MS, 3, "refused", "/lib/a.so", "no descriptor", 300 * MS, **whose)
    recording.gap(500 * MS, 5, "late", None, "too many", duration=100 * MS, merged=40)
    for at in 650, 700:
        recording.add("warning", at * MS, cause="reload failed", hint="mend the file")
    recording.rotate(800 * MS)
    recording.gap(200 * MS, 4, "semaphore", "/bin/vm", "it is in .bss", repeat=True)
    return recording.end(SECOND, gaps=44, unmatched_selectors=["--exe x"])


def with_erlang():
    """A VM that takes uploads from two peers, serves a download, and writes a log."""
    recording = Recording()
    vm = recording.spawn(0, 10, ["beam.smp"])

    def moved(direction, size, process, port, peer, kind="tcp", local="10.0.0.1:80"):
        recording.hit(MS, vm, "beam:io", dict(direction=direction, kind=kind, bytes=size,
                                              process=process, port=port, peer=peer, local=local))

    moved("in", 5000, "<0.80.0>", "#Port<0.5>", "10.0.0.2:4000")
    moved("in", 7000, "<0.81.0>", "#Port<0.5>", "10.0.0.2:4000")
    moved("out", 2, "<0.81.0>", "#Port<0.5>", "10.0.0.2:4000")
    moved("in", 30, "<0.82.0>", None, "[2001:db8::7]:4001")
    moved("out", 90_000, "<0.83.0>", None, "[2001:db8::7]:4001")
    moved("out", 64, "<0.84.0>", "#Port<0.6>", "cat", "pipe", None)
    moved("out", 10**6, "<0.85.0>", None, "/var/log/shop.log", "file", None)
    port = dict(process="<0.84.0>", port="#Port<0.6>")
    recording.hit(2 * MS, vm, "erlang:driver__start", dict(port, name="spawn"))
    recording.hit(3 * MS, vm, "erlang:driver__output", dict(port, port_name="cat", bytes=64))
    recording.hit(3 * MS, vm, "erlang:driver__control", dict(port, port_name="cat", bytes=5))
    recording.hit(4 * MS, vm, "erlang:port__open", dict(port, port_name="cat"))
    for at, callback, length in (5, "start", 2), (10, "control", 300), (400, "output", 1):
        recording.hit(at * MS, vm, "beam:callback",
                      dict(port, callback=callback, driver="spawn", port_name="cat"), length * MS)
    for n, reason in enumerate(["normal", "{shutdown,tired}", "shutdown", "killed",
                                "{timeout,<0.1.0>,<<1>>,#Ref<0.1.2.3>}",
                                "{timeout,<0.2.0>,<<1>>,#Ref<0.4.5.6>}"]):
        recording.hit(500 * MS, vm, "erlang:process__exit",
                      dict(process=f"<0.9{n}.0>", reason=reason))
    return recording.end(SECOND)


def frames(*names):
    """A stack, from the outermost frame to the innermost."""
    return [dict(address="0x10", file="/bin/shop", function=name, offset=4) if isinstance(name, str)
            else {**frames("")[0], **name} for name in reversed(names)]


def with_stacks():
    """Calls of shop::Till::ring: 10 ms with 4 ms of pay inside it, and 2 ms from elsewhere."""
    recording = Recording()
    shop = recording.spawn(0, 10, ["shop"])
    main = dict(function="main", source="/src/main.cc", line=21)
    serve = dict(function="serve", source="/src/serve.h", line=7, inlined=True)
    ring = "shop::Till::ring(int)"
    for at, name, length, stack in [
            (12, "pay", 4, frames(main, serve, ring, "pay")),
            (10, "shop::Till::ring", 10, frames(main, serve, ring)),
            (30, "shop::Till::ring", 2, frames({**main, "line": 30}, ring))]:
        recording.hit(at * MS, shop, f"function:{name}", {}, length * MS, module="shop",
                      stack=stack)
    return recording.end(SECOND)


def hostile():
    """NASTY in every text that a target or a file controls."""
    recording = Recording()
    process = recording.spawn(0, 10, [NASTY, NASTY, "漢" * 200])
    child = recording.spawn(MS, 11, ["echo", NASTY], process)
    recording.hit(2 * MS, child, f"{NASTY}:{NASTY}", {NASTY: NASTY}, tid=12)
    recording.hit(3 * MS, child, f"db:{NASTY}", {"query": NASTY}, duration=4 * MS)
    recording.hit(8 * MS, child, "erlang:driver__output",
                  dict(port=NASTY, port_name=NASTY, bytes=1))
    texts = dict.fromkeys("kind process port peer callback driver port_name reason".split(), NASTY)
    recording.hit(8 * MS, child, "beam:io", dict(texts, direction="in", bytes=1))
    recording.hit(8 * MS, child, "beam:callback", texts, duration=1000)
    recording.hit(8 * MS + 1000, child, "erlang:process__exit", texts)
    recording.exit(9 * MS, child, code=1)
    recording.lines[0]["host"] = NASTY
    return recording.end(10 * MS)


def output_of(proctap, *args, **options):
    child = proctap.run(*args, **options)
    assert (child.returncode, child.stderr) == (0, "")
    return child.stdout


def report_of(proctap, *args, **options):
    return json.loads(output_of(proctap, "report", "--json", *args, **options))


def section(text, title):
    """The rows of a table in a text report, with single spaces."""
    lines = text.split(f"\n{title}\n")[1].split("\n\n")[0].splitlines()[1:]
    return [" ".join(line.split()) for line in lines]
