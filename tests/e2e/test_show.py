"""`proctap show`, and how it and the other readers take the options that narrow their input."""

import json
import os
import select

import pytest

from harness import parse_events
from recording import MS, SAMPLE, SECOND, Recording, build, hostile, output_of, report_of, section

pytestmark = pytest.mark.host_only

UTC = {"TZ": "UTC"}


def test_text_is_what_a_trace_prints(proctap, tmp_path):
    recording = Recording()
    vm = recording.spawn(0, 10, ["beam.smp", "a b"])
    recording.present(0, recording.process(11, 0), ["postgres: walwriter", *[""] * 100])
    recording.hit(MS, vm, "erlang:process__exit", dict(process="<0.9.0>", reason="normal"))
    recording.hit(2 * MS, vm, "app:copy", dict(ratio=2.0, to=None), 3 * MS)
    recording.exit(SECOND, vm, code=3)
    path = recording.end(SECOND).save(tmp_path / "a")
    assert output_of(proctap, "show", path, env={"TZ": "XYZ-2"}).splitlines()[1:-1] == [
        "02:00:00.000000      10 beam.smp        exec /bin/beam.smp: beam.smp 'a b'",
        "02:00:00.000000      11 sh              present /bin/postgres: walwriter: "
        "'postgres: walwriter'",
        "02:00:00.001000      10 beam.smp        erlang:process__exit process=<0.9.0> "
        "reason=normal",
        "02:00:00.005000      10 beam.smp        app:copy ratio=2.0 to=(null) took 3.00ms",
        "02:00:01.000000      10 beam.smp        exit code 3 after 1.00s, cpu 750ms, peak 2.0 MiB"]
    assert output_of(proctap, "show", "--format", "bare", "-m", "app:*", path) == (
        "app:copy ratio=2.0 to=(null) took 3.00ms\n")


def test_a_built_in_marker_has_its_message(proctap, tmp_path):
    recording = Recording()
    recording.hit(MS, recording.spawn(0, 10, ["beam.smp"]), "erlang:driver__output",
                  dict(bytes=64, port="#Port<0.5>", port_name="cat", process="<0.9.0>"))
    path = recording.end(SECOND).save(tmp_path / "a")
    assert output_of(proctap, "show", "--format", "bare", path) == (
        "driver output pid <0.9.0> port #Port<0.5> port name cat bytes 64\n")


def test_json_without_a_filter_has_every_value_of_a_real_recording(proctap):
    shown = parse_events(proctap.run("show", "--format", "json", SAMPLE).stdout.encode())
    recorded = parse_events(SAMPLE.read_bytes())
    assert len(shown) == len(recorded)
    for new, old in zip(shown, recorded):
        if old["type"] == "summary":  # later releases count more types
            new["events"] = {kind: new["events"][kind] for kind in old["events"]}
        assert json.dumps({key: new[key] for key in old}) == json.dumps(old)


def test_a_targets_text_stays_text_and_is_not_cut(proctap, tmp_path):
    text = output_of(proctap, "show", hostile().save(tmp_path / "a"))
    assert all(map(str.isprintable, text.split("\n"))) and "漢" * 200 in text


def test_lines_of_a_pipe_are_shown_as_they_come(proctap):
    reading, writing = os.pipe()
    show = proctap.start("show", "-p", 10, stdout=writing)
    os.close(writing)
    show.popen.stdin.write(build().bytes(0, 2))
    show.until(lambda: select.select([reading], [], [], 0)[0], "the first lines")
    assert b"exec /bin/make" in os.read(reading, 4096)
    assert show.finish() == 0 and "1 run with no summary" in show.stderr
    os.close(reading)


def clock():
    """A tick each half hour, from 23:00 to 01:00 UTC."""
    recording = Recording()
    recording.lines.clear()
    begin = 23 * 3600 * SECOND
    recording.rotate(begin)
    process = recording.spawn(begin, 10, ["clock"])
    for n in range(5):
        recording.hit(begin + n * 1800 * SECOND, process, "app:tick", {"n": n})
    return recording.end(begin + 7200 * SECOND)


@pytest.mark.parametrize("words, zone, ticks", [
    (["--since", "00:30"], "UTC", [3, 4]),
    (["--until", "23:30:00.5"], "UTC", [0, 1]),
    (["--since", "22:59", "--until", "0:00"], "UTC", [0, 1, 2]),
    (["--since", "02:30"], "XYZ-2", [3, 4]),
    (["--since", "00:30Z"], "XYZ-2", [3, 4]),
    (["--since", "2026-03-02 02:00"], "XYZ-2", [2, 3, 4]),
    (["--until", "2026-03-02"], "UTC", [0, 1, 2]),
    (["--until", "2026-03-01T18:30:00-05:00"], "XYZ-2", [0, 1]),
    (["--since", "+30m", "--until", "+1h"], "UTC", [1, 2]),
    (["--last", "45m"], "UTC", [3, 4]),
    (["--last", "30m", "--until", "00:00"], "UTC", [1, 2]),
], ids=str)
def test_ways_to_give_a_time(proctap, tmp_path, words, zone, ticks):
    path = clock().save(tmp_path / "a")
    expected = "".join(f"app:tick n={n}\n" for n in ticks)
    command = "show", "--format", "bare", *words
    assert output_of(proctap, *command, path, env={"TZ": zone}) == expected
    piped = proctap.start(*command, env={"TZ": zone})
    piped.popen.stdin.write(path.read_bytes())
    assert (piped.finish(), piped.stdout) == (0, expected)


@pytest.mark.parametrize("words, status, message", [
    (["--since", "5m"], 2, "--last 5m"),
    (["--since", "2026-02-30"], 2, "is not a moment"),
    (["--since", "1/3/2026"], 2, "is not a moment"),
    (["--since", "+5"], 2, "unit"),
    (["--since", "+1h", "--until", "+1m"], 2, "is later than"),
    (["--since", "+1h", "--last", "1m"], 2, "leave one out"),
    (["--follow"], 2, "tail -n +1 -F"),
    (["--where", "n >"], 2, "expected a value"),
    (["--since", "2027-01-01"], 1, "the recording is from 2026-03-01T23:00:00"),
    (["--until", "2026-01-01"], 1, "nothing was recorded in that time"),
    (["-p", 99], 0, "no process with pid 99"),
    (["-m", "tock"], 0, "matches tock"),
    (["--job", "slow"], 0, "no job named slow"),
    (["--where", "n ^= x"], 0, "n is a number"),
    (["--where", "m == 1"], 0, "no chosen marker has an argument named m"),
], ids=str)
def test_a_mistake_is_named(proctap, tmp_path, words, status, message):
    path = clock().save(tmp_path / "a")
    for command in ["show"], ["report"], ["export", "--to", "perfetto"]:
        result = proctap.run(*command, *words, path, env=UTC)
        assert result.returncode == status and message in result.stderr, result.stderr
        assert status == 0 or result.stdout == ""


def test_a_time_that_a_recording_has_twice_is_refused(proctap, tmp_path):
    path = Recording().end(2 * 86_400 * SECOND).save(tmp_path / "a")
    refused = proctap.run("show", "--since", "03:00", path, env=UTC)
    assert refused.returncode == 2 and "several days" in refused.stderr


def test_processes_and_their_descendants(proctap, tmp_path):
    def pids(*words):
        return [it["pid"] for it in report_of(proctap, *words, path)["processes"]]

    path = build().save(tmp_path / "a")
    assert (pids("-p", 11), pids("-p", "11,12", "-f")) == ([11], [11, 13, 12])
    text = output_of(proctap, "report", "-p", 11, path)
    assert "\nTo run again\npid 11: cc -c 'good file.c'\n    (cd /src && /bin/cc -c 'good" in text

    recording = Recording()
    parent = recording.process(30, -3)
    child = recording.process(20, -2, parent)
    for process in recording.process(10, -1, child), child, parent, recording.process(40, 0):
        recording.present(0, process, ["sh"])
    path = recording.end(SECOND).save(tmp_path / "b")
    assert pids("-p", 30, "-f") == [30, 20, 10]


def test_markers_conditions_and_rows_of_statistics(proctap, tmp_path):
    recording = Recording()
    server = recording.spawn(0, 10, ["db"])
    for n, sql in enumerate(["select 1", "update t", "select 2"]):
        recording.hit(MS, server, "db:query", dict(sql=sql, rows=n), MS)
    recording.hit(3 * MS, server, "db:flush", {})
    recording.hit(3 * MS, server, "function:shop::Till::ring", {}, module="libshop.so")
    common = dict(provider="db", name="read", interval_ns=SECOND)
    for rows in "5", "50":
        recording.add("stats", SECOND, **common, count=1, by="rows", key=rows)
    recording.add("stats", SECOND, **common, count=7, by="rows", key=None, other=True)
    path = recording.end(SECOND).save(tmp_path / "a")

    def shown(*words):
        result = proctap.run("show", "--format", "json", *words, path)
        events = parse_events(result.stdout.encode())
        return [it.get("args", {}).get("sql") or it.get("key") or it["name"]
                for it in events if "name" in it], result.stderr

    assert shown("-m", "query__*") == (["select 1", "update t", "select 2"], "")
    assert shown("-m", "db:fl*", "-m", "libshop.so:shop::*") == (["flush", "shop::Till::ring"], "")
    assert shown("-m", "query", "--where", "sql *= date || rows > 1") == (
        ["update t", "select 2"], "")
    kept, warnings = shown("-m", "db:*", "--where", "rows >= 10")
    assert kept == ["flush", "50"]
    assert "does not apply to db:flush" in warnings and "left out 1 row of statistics" in warnings
    text = output_of(proctap, "report", "-m", "query", "--where", "sql ^= select", path)
    assert section(text, "Spans")[0].startswith("2 0 2.00ms")


def test_the_sliver_that_ends_each_run_has_no_rate(proctap, tmp_path):
    runs = Recording("a"), Recording("b", uptime=2000 * SECOND)
    for run in runs:
        for at, interval in (SECOND, SECOND), (SECOND + 3 * MS, 3 * MS):
            run.add("stats", at, provider="db", name="read", interval_ns=interval, count=7)
    (tmp_path / "a").write_bytes(b"".join(run.end(2 * SECOND).bytes() for run in runs))
    lines = output_of(proctap, "show", tmp_path / "a").splitlines()
    assert [line.split()[1] for line in lines if line.endswith("db:read")] == ["7.0", "-"] * 2


def test_a_sliver_is_judged_by_the_intervals_of_its_own_job(proctap, tmp_path):
    run = Recording()
    for job, at, interval in [("slow", 10_000, 10_000), ("fast", 10_001, 100),
                              ("fast", 10_101, 100), ("slow", 10_181, 181), ("fast", 10_182, 81)]:
        run.add("stats", at * MS, job=job, provider="db", name="read", interval_ns=interval * MS,
                count=81)
    lines = output_of(proctap, "show", run.end(11 * SECOND).save(tmp_path / "a")).splitlines()
    assert [line.split()[1] for line in lines if line.endswith("db:read")] == [
        "8.1", "810", "810", "-", "1000"]
    assert sum("stats for the last" in line for line in lines) == 5


def test_output_is_private_and_never_the_input(proctap, tmp_path):
    path = build().save(tmp_path / "a")
    assert output_of(proctap, "show", "--format", "json", "-o", tmp_path / "b", path) == ""
    assert (tmp_path / "b").stat().st_mode & 0o777 == 0o600
    assert report_of(proctap, tmp_path / "b") == report_of(proctap, path)
    assert proctap.run("show", "-o", path, path).returncode == 2
