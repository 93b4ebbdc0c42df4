"""--format otlp and export --to otlp."""

import json
import os
import signal

import pytest
import yaml

from harness import REPO, parse_events
from otlp import Telemetry
from recording import MS, NASTY, SAMPLE, SECOND, Recording, build, frames, hostile, sender
from recordings import rotated_files, stop, wait_for_text

pytestmark = pytest.mark.host_only

HOUR = 3600 * SECOND
TREE = "env true; (sleep 0 && env false); exit 3"


@pytest.fixture
def export(proctap, workdir):
    def run(recording, *options):
        if isinstance(recording, Recording):
            recording = recording.save(workdir / "recording.jsonl")
        child = proctap.run("export", "--to", "otlp", *options, recording)
        assert child.returncode == 0, child.stderr
        return Telemetry(child.stdout_path.read_bytes())
    return run


def start_otlp(proctap, path, *args):
    child = proctap.start(*args[:1], "--format", "otlp", "-o", path, *args[1:])
    wait_for_text(child, path, '"proctap.ready"')
    return child


def read_all(path):
    return Telemetry(b"".join(file.read_bytes() for file in rotated_files(path)))


def test_a_build_is_one_trace_with_conventional_names(export):
    got = export(build())
    assert got.tree() == ("make", ("cc", ("as",)), ("cc",), ("make",), ("daemon",))
    assembler = got.span("as")
    assert assembler.items() >= {
        "process.pid": 13, "process.parent_pid": 11, "process.command_args": ["as"],
        "process.executable.path": "/bin/as", "process.executable.name": "as",
        "process.working_directory": "/src", "process.exit.code": 0, "proctap.max_rss_kb": 2048,
        "service.name": "proctap", "host.name": "example", "service.instance.id": "run"}.items()
    began = 1772323200 * SECOND
    assert (assembler["startTimeUnixNano"], assembler["endTimeUnixNano"]) == (
        began + 100 * MS, began + 200 * MS)
    by_pid = {span["process.pid"]: span for span in got.spans}
    assert {pid: (span["status"], span["error.type"]) for pid, span in by_pid.items()
            if "status" in span} == {
        10: ({"code": 2, "message": "exit code 2"}, "2"),
        12: ({"code": 2, "message": "killed by SIGSEGV"}, "SIGSEGV")}
    assert by_pid[14]["process.command_args"] == ["make", "-j2"]
    assert [pid for pid, span in by_pid.items() if span.get("proctap.unfinished")] == [15]
    for log in got.events("exec") + got.events("fork"):
        owner = by_pid[log["process.pid"]]
        assert (log["traceId"], log["spanId"]) == (owner["traceId"], owner["spanId"])
    assert got.events("exec")[1]["body"] == {"stringValue": "exec /bin/cc: cc -c 'good file.c'"}


def test_the_ids_of_a_recording_never_change(export):
    root = next(span for span in export(build()).spans if span["process.pid"] == 10)
    assert (root["traceId"], root["spanId"]) == (
        "c33755dc4de474cc1a1a8db8cb78d12a", "1a1a8db8cb78d12a")


@pytest.mark.parametrize("options, count", [(["--pid", 13], 1), (["--since", "+150ms"], 6),
                                            (["--until", "+150ms"], 4), (["--last", "1ms"], 2)])
def test_a_part_has_the_ids_of_the_whole(export, options, count):
    whole, part = export(build()).ids(), export(build(), *options).ids()
    assert len(part) == count and all(whole[span] == place for span, place in part.items())


def test_a_killed_run_still_has_its_root_and_another_boot_other_ids(export, workdir):
    killed, later = build(), Recording("second", "other boot", day=2)
    later.exit(MS, later.spawn(0, 10, ["later"]))
    (workdir / "two").write_bytes(killed.bytes(0, -2) + later.end(MS).bytes())
    got = export(workdir / "two")
    [root] = [span for span in got.spans if span["name"] == "make" and "parentSpanId" not in span]
    assert root["proctap.unfinished"] and root["service.instance.id"] == "run"
    assert got.span("later")["traceId"] != root["traceId"]


def test_a_servers_later_children_and_spans_are_traces_of_their_own(export):
    recording = Recording(uptime=100 * HOUR)
    server = recording.process(10, -50 * HOUR)
    recording.present(0, server, ["server"])
    worker = recording.spawn(SECOND, 11, ["worker"], server)
    recording.hit(2 * SECOND, worker, "postgresql:query", {"query": "select 1"}, MS)
    recording.hit(2 * HOUR, worker, "db:late", {}, MS)
    got = export(recording.end(3 * HOUR))
    server, worker, query, late = map(got.span, ["server", "worker", "postgresql:query", "db:late"])
    assert len({span["traceId"] for span in (server, worker, late)}) == 3
    assert (query["traceId"], query["parentSpanId"]) == (worker["traceId"], worker["spanId"])
    assert (query["db.query.text"], query["db.system.name"]) == ("select 1", "postgresql")
    for child, parent in (worker, server), (late, worker):
        assert "parentSpanId" not in child
        assert child["links"] == [{"traceId": parent["traceId"], "spanId": parent["spanId"]}]


def test_jobs_that_share_a_process_have_a_trace_each(export):
    recording = Recording()
    for job in "ab":
        recording.exit(MS, recording.spawn(0, 10, ["sh"], job=job), job=job)
    one, other = export(recording.end(MS)).spans
    assert (one["proctap.job"], other["proctap.job"]) == ("a", "b")
    assert one["traceId"] != other["traceId"]


def test_every_type_of_event_comes_through(export):
    recording = Recording()
    process = recording.spawn(0, 10, ["sh"], env={"HOME": "/"}, container_id="ab" * 32)
    armed = dict(file="/bin/sh", build_id=None, sites=1, scope="file")
    for kind, fields in dict(
            comm=dict(tid=10, old_comm="a"), thread_start=dict(tid=11, ptid=10),
            thread_exit=dict(tid=11), stopped={}, match=dict(matched=True, exe="/a", reason="r"),
            signal=dict(signal="SIGTERM", sender=sender(process)), title=dict(title="idle"),
            exec_failed=dict(filename="x", argv=["x"], cwd="/", error="ENOENT"),
            dump=dict(trigger="crash", events=0, since=recording.time(0))).items():
        recording.about(kind, MS, process, **fields, job="j")
    for kind, fields in dict(
            ready={}, attach=armed, detach=armed, lost=dict(stage="output", count=3),
            warning=dict(cause="c", hint=""),
            stats=dict(provider="a", name="b", interval_ns=MS, count=2)).items():
        recording.add(kind, MS, **fields)
    recording.gap(MS, 1, "late", duration=5)
    recording.present(MS, recording.process(20, -SECOND), ["old"])
    recording.about("untracked", MS, recording.fork(MS, 12, process), reason="r")
    recording.hit(MS, process, "a:b", dict(i=-1, big=2**64 - 1, f=0.5, b=True, none=None))
    recording.hit(MS, process, "function:pay", {}, MS, module="shop", stack=frames("main", "pay"))
    recording.exit(3 * MS, process, signal="SIGSEGV", killed_by=sender(process), fault=dict(
        tid=10, code="SEGV_MAPERR", address="0x8", stack=frames("main")))
    got = export(recording.end(3 * MS, hits={"a:b": dict(fired=3, written=3, filtered=0, lost=0)}))
    schema = json.loads((REPO / "schema/events.schema.json").read_text())
    kinds = {branch["if"]["properties"]["type"]["const"] for branch in schema["allOf"]}
    assert {log["eventName"] for log in got.logs} == {
        f"proctap.{kind}" for kind in kinds - {"exit", "span", "stats"}}
    [marker] = got.events("marker")
    assert {key: value for key, value in marker.items() if key.startswith("proctap.args.")} == {
        "proctap.args.i": -1, "proctap.args.big": str(2**64 - 1), "proctap.args.f": 0.5,
        "proctap.args.b": True}
    [sent] = got.events("signal")
    assert (sent["proctap.sender.uid"], sent["proctap.job"]) == (1000, "j")
    assert got.events("exec_failed")[0]["error.type"] == "ENOENT"
    assert got.events("summary")[0]["proctap.hits.a:b.fired"] == 3
    assert [log["eventName"] for log in got.logs if log["severityText"] == "WARN"] == [
        "proctap.lost", "proctap.warning", "proctap.gap"]
    [ended] = [span for span in got.spans if "status" in span]
    assert ended.items() >= {"proctap.fault.address": "0x8", "proctap.killed_by.pid": 10,
                             "process.environment_variable.HOME": "/",
                             "container.id": "ab" * 32}.items()
    call = got.span("shop:pay")
    assert call["code.function.name"] == "pay"
    assert call["code.stacktrace"].index("pay") < call["code.stacktrace"].index("main")
    assert [(metric["name"], metric["asInt"]) for metric in got.metrics] == [
        ("proctap.marker.hits", "2")]


def test_a_targets_text_stays_text(export):
    got = export(hostile())
    assert got.span("echo")["process.command_args"] == ["echo", NASTY]
    assert got.events("marker")[0][f"proctap.args.{NASTY}"] == NASTY
    assert got.logs[0]["host.name"] == NASTY


def test_a_recording_of_the_first_release_is_exported_whole(export):
    events, got = parse_events(SAMPLE.read_bytes()), export(SAMPLE)
    written = {record.get("proctap.seq") for record in got.logs + got.spans} - {None}
    assert written == {event["seq"] for event in events if event["type"] != "stats"}
    assert len(got.metrics) >= len(events.of("stats"))


def test_otlp_is_not_taken_for_a_recording(proctap, workdir):
    path = workdir / "out.jsonl"
    proctap.run("export", "--to", "otlp", "-o", path, build().save(workdir / "build"))
    child = proctap.run("report", path)
    assert child.returncode == 1 and "it is OTLP" in child.stderr


@pytest.mark.usefixtures("root")
@pytest.mark.parametrize("options", [[], ["--rotate-size", "1K", "--rotate-keep", 99]])
def test_a_launched_tree_is_one_trace(proctap, workdir, options):
    path = workdir / "otlp.jsonl"
    child = proctap.run("trace", "--format", "otlp", "-o", path, *options, "--", "sh", "-c", TREE)
    assert child.returncode == 3
    got = read_all(path)
    shell = os.path.basename(os.path.realpath("/bin/sh"))
    assert got.tree() == (shell, ("true",), ("false", ("sleep",)))
    assert got.span("false")["process.exit.code"] == 1
    assert got.span(shell)["process.command_args"] == ["sh", "-c", TREE]
    numbers = sorted(record["proctap.seq"] for record in got.logs + got.spans)
    assert numbers == list(range(len(numbers)))
    heads = [file.read_bytes()[:1000] for file in rotated_files(path)]
    assert len(set(heads)) == len(heads) > 5 * bool(options)


@pytest.mark.usefixtures("root")
@pytest.mark.parametrize("shown", ["exec,exit", "exit"])
def test_a_launched_tree_is_one_trace_without_its_forks(proctap, export, workdir, shown):
    path = workdir / "otlp.jsonl"
    args = ["--events", shown, "--", "sh", "-c", "(env true; :); :"]
    proctap.run("trace", "--format", "otlp", "-o", path, *args)
    assert len(read_all(path).tree()) == 3
    assert len(export(proctap.run("trace", *args).stdout_path).tree()) == 3


@pytest.mark.usefixtures("root")
@pytest.mark.parametrize("command", [[], ["--", "sh", "-c", "read line"]])
def test_what_a_selector_chooses_is_not_taken_for_a_command_or_its_child(
        proctap, children, export, marker, command):
    early = children.start("sh", "-c", 'read line; exec "$0" "tick 1"', marker)
    trace = proctap.trace("--exe", marker, *command)
    early.send("go")
    early.wait()
    children.start(marker, "tick 1").wait()
    trace.send("go")
    start = (trace.end() if command else trace.stop())[0]
    assert start["targets"] == ("both" if command else "selectors")
    spans = export(trace.stdout_path).spans
    assert len({span["traceId"] for span in spans}) == len(spans) == 2 + bool(command)


@pytest.mark.usefixtures("root")
def test_a_live_run_and_an_export_agree(proctap, children, export, marker, workdir):
    options = ["--exe", marker, "--follow", "-m", "test:text(word:str)", "--max-string", 16]
    live = start_otlp(proctap, workdir / "live", "trace", *options)
    recorded = proctap.trace(*options)
    children.start(marker, "fork 1", "hex 41ff", "text " + "x" * 40, "fork 1", "exit 7").wait()
    recorded.stop()
    stop(live)
    one, other = read_all(workdir / "live"), export(recorded.stdout_path)
    assert one.ids() == other.ids() and len(one.tree()) == 3

    def lasting(record):
        return {key: value for key, value in record.items() if not key.endswith(
            ("UnixNano", "_ns", "_kb", ".seq", "instance.id", "attributes"))}

    assert list(map(lasting, one.spans)) == list(map(lasting, other.spans))
    assert list(map(lasting, one.events("marker"))) == list(map(lasting, other.events("marker")))
    invalid, cut = one.events("marker")
    assert (invalid["proctap.args.word"], invalid["proctap.raw.args.word"]) == ("A\ufffd", b"A\xff")
    assert cut["proctap.partial.args.word"] == "truncated"


@pytest.mark.usefixtures("root")
def test_statistics_are_metrics(proctap, target, workdir):
    path = workdir / "otlp.jsonl"
    child = start_otlp(proctap, path, "trace", "-p", target.pid, "--stats", "1h", "--spans",
                       "-m", "test:work__*(id:int)", "-m", "test:tick(id:int)", "--by", "id",
                       "--sum", "id")
    for command in "tick 3", "tick 3", "start 7", "sleep 20", "done 7":
        target.ask(command)
    stop(child)
    metrics = {(metric["name"], metric["proctap.keys.id"]): metric
               for metric in read_all(path).metrics}
    hits, work = metrics["proctap.marker.hits", "2"], metrics["proctap.span.duration", "7"]
    assert (hits["asInt"], hits["aggregationTemporality"], hits["isMonotonic"]) == ("2", 1, True)
    assert metrics["proctap.argument.sum", "2"]["asInt"] == "4"
    assert (work["kind"], work["unit"], work["count"]) == ("histogram", "s", "1")
    bucket = work["bucketCounts"].index("1")
    assert len(work["bucketCounts"]) == len(work["explicitBounds"]) + 1
    assert work["explicitBounds"][bucket - 1] < work["sum"] <= work["explicitBounds"][bucket]
    assert work["sum"] >= 0.02 and work["startTimeUnixNano"] < work["timeUnixNano"]


@pytest.mark.usefixtures("root")
@pytest.mark.parametrize("hides", [False, True])
def test_a_reload_keeps_the_ids_and_hides_what_it_is_told_to(service, programs, marker, hides):
    keys = dict(exe=marker, follow=True, format="otlp")
    service.start(**keys)
    target = programs.start(marker)
    wait_for_text(service.process, service.output, '"proctap.exec"')
    service.reload(**keys, no_argv=hides)
    target.ask("fork 1")
    target.finish()
    service.process.signal(signal.SIGTERM)
    assert service.process.wait() == 0
    got = read_all(service.output)
    assert got.tree() == (marker.name, (marker.name,))
    assert ["process.command_args" in span for span in got.spans] == [not hides] * 2


def test_the_example_ships_all_three_signals_from_plain_files(proctap, workdir):
    text = (REPO / "examples/fleet/otel-collector.yaml").read_text()
    config = yaml.safe_load(text)
    pipeline = {"receivers": list(config["receivers"]), "exporters": list(config["exporters"])}
    assert config["service"]["pipelines"] == dict.fromkeys(["traces", "logs", "metrics"], pipeline)
    [receiver] = config["receivers"].values()
    assert config["extensions"][receiver["storage"]]["create_directory"]
    for name in "otlp.jsonl", "otlp.jsonl.1", "otlp.jsonl.2.zst", ".otlp.jsonl.zst.tmp":
        (workdir / name).touch()
    included, excluded = ({path.name for pattern in receiver[key]
                           for path in workdir.glob(os.path.basename(pattern))}
                          for key in ("include", "exclude"))
    assert included - excluded == {"otlp.jsonl", "otlp.jsonl.1"}
    own = [line[4:] for line in text.splitlines() if line.startswith("#   ")]
    (workdir / "proctap.toml").write_text("\n".join([*own, 'exe = "/bin/true"']))
    assert proctap.run("collect", "--check", "--config", workdir / "proctap.toml").returncode == 0
