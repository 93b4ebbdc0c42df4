"""A slice is a recording: it draws no false loss, and hides no true one."""

import json
import random

import pytest

from harness import parse_events
from recording import MS, SAMPLE, SECOND, Recording, output_of, report_of, with_gaps

pytestmark = pytest.mark.host_only


def slice_of(proctap, *words, **options):
    result = proctap.run("show", "--format", "json", *words, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.encode()


def both_ways(proctap, tmp_path, *words, **options):
    """The report of a slice, which must be that of the recording under the same options."""
    (tmp_path / "slice").write_bytes(slice_of(proctap, *words, **options))
    parse_events((tmp_path / "slice").read_bytes())
    report = report_of(proctap, tmp_path / "slice")
    if "stdin" not in options:
        assert json.loads(proctap.run("report", "--json", *words).stdout) == report
    return report


def between(first, last):
    return ("--since", f"2026-03-01T00:00:{first:06.3f}Z",
            "--until", f"2026-03-01T00:00:{last:06.3f}Z")


def server(seconds=50):
    """A tick each second, and a file each ten. Also returns where each file begins."""
    recording, edges = Recording(), [0]
    process = recording.spawn(0, 10, ["server", "-v"], env={"MODE": "fast"})
    recording.add("ready", 0)
    for second in range(seconds):
        if second % 10 == 0 and second > 0:
            edges.append(len(recording.lines))
            recording.rotate(second * SECOND)
            recording.present(second * SECOND, process, ["server", "-v"], repeat=True)
        recording.hit(second * SECOND + MS, process, "app:tick", {"n": second})
    return recording, process, edges


def test_it_opens_with_what_ran_then_and_ends_with_its_own_summary(proctap, tmp_path):
    recording = Recording()
    parent = recording.spawn(0, 10, ["postgres", "-D", "data"], env={"PGPORT": "1"})
    recording.add("ready", 0)
    recording.exit(2 * MS, recording.spawn(MS, 11, ["early"], parent))
    backend = recording.fork(3 * MS, 12, parent)
    recording.about("title", 4 * MS, backend, title="postgres: ann shop")
    for second in range(1, 9):
        recording.hit(second * SECOND, backend, "db:commit", {})
    recording.exit(9 * SECOND, backend, signal="SIGKILL")
    path = recording.end(9 * SECOND).save(tmp_path / "a")
    events = parse_events(slice_of(proctap, *between(2.5, 4.5), path))
    events.check_run()
    assert events.values("type") == [
        "start", "present", "present", "title", "ready", "marker", "marker", "summary"]
    assert [events[n]["time"][17:21] for n in (0, -1)] == ["02.5", "04.5"]
    assert (events[1]["env"], events[2]["started"]) == ({"PGPORT": "1"}, recording.time(3 * MS))
    report = both_ways(proctap, tmp_path, *between(2.5, 4.5), path)
    assert [(it["command"], it["depth"], it["state"]) for it in report["processes"]] == [
        ("postgres -D data", 0, "running"), ("postgres: ann shop", 1, "running")]
    assert report["runs"][0]["complete"] and report["duration_ns"] == 2 * SECOND


def test_any_slice_of_a_real_recording_is_whole(proctap, tmp_path):
    chance = random.Random(15)
    recorded = parse_events(SAMPLE.read_bytes())
    whole = report_of(proctap, SAMPLE)
    kinds = "marker", "span", "exec", "exit"
    for _ in range(12):
        first, last = sorted(it["time"] for it in chance.sample(recorded, 2))
        pid = chance.choice(whole["processes"])["pid"]
        by_pid = chance.choice([[], ["-p", pid]])
        words = ["--since", first, "--until", last, *by_pid, SAMPLE]
        events = parse_events(slice_of(proctap, *words))
        expected = [{**it, "seq": 0} for it in recorded if it["type"] in kinds
                    and first <= it["time"] <= last and (not by_pid or it["pid"] == pid)]
        assert [{**it, "seq": 0} for it in events if it["type"] in kinds] == expected
        loss = both_ways(proctap, tmp_path, *words)["loss"]
        assert (loss["missing_lines"], loss["unfinished_runs"]) == (0, 0)
        assert loss["events"] <= whole["loss"]["events"]


def test_two_slices_are_not_taken_for_copies_and_one_twice_is(proctap, tmp_path):
    path = server()[0].end(50 * SECOND).save(tmp_path / "a")
    for name, window in ("b", (1, 4)), ("c", (21, 24)), ("d", (1, 4)):
        (tmp_path / name).write_bytes(slice_of(proctap, *between(*window), path))
    report = report_of(proctap, *(tmp_path / name for name in "bcd"))
    assert report["markers"][0]["count"] == 6 and not any(report["loss"].values())


@pytest.mark.parametrize("piped", [False, True], ids=["files", "piped-newest-first"])
@pytest.mark.parametrize("window, ticks, missing", [
    ((12, 18), 6, 0), ((15, 25), 5, 12), ((31, 45), 14, 0), ((5, 15), 5, 13)])
def test_only_a_file_that_is_missing_from_the_window_is_loss(proctap, tmp_path, piped, window,
                                                             ticks, missing):
    recording, _, edges = server()
    recording.end(50 * SECOND)
    bounds = list(zip(edges, [*edges[1:], None]))
    files = [recording.save(tmp_path / f"e{n}", *bounds[n]) for n in (4, 3, 1)]
    if piped:
        (tmp_path / "all").write_bytes(b"".join(path.read_bytes() for path in files))
        with (tmp_path / "all").open() as stream:
            report = both_ways(proctap, tmp_path, *between(*window), stdin=stream)
    else:
        report = both_ways(proctap, tmp_path, *between(*window), *files)
    assert (report["markers"][0]["count"], len(report["processes"])) == (ticks, 1)
    assert {key: count for key, count in report["loss"].items() if count} == (
        {"missing_lines": missing} if missing else {})


def test_a_run_without_a_summary_is_whole_only_well_before_its_end(proctap, tmp_path):
    recording = server(20)[0]
    del recording.lines[-2]
    path = tmp_path / "a"
    path.write_bytes(recording.bytes())
    assert not any(both_ways(proctap, tmp_path, *between(1, 9), path)["loss"].values())
    for words in ("--last", "5s"), ("-p", 10), ("-m", "tick"):
        loss = both_ways(proctap, tmp_path, *words, path)["loss"]
        assert (loss["unfinished_runs"], loss["missing_lines"]) == (1, 1)
    path.write_bytes(recording.bytes() + b'{"type":"mark')
    assert not any(report_of(proctap, *between(1, 9), path)["loss"].values())
    assert report_of(proctap, "--last", "5s", path)["loss"]["torn_lines"] == 1


def test_loss_is_kept_where_it_may_be_of_the_window(proctap, tmp_path):
    recording = Recording()
    process = recording.spawn(0, 10, ["server"])
    for at, count in (1, 1), (5.5, 20), (10.2, 300), (10.4, 4000):
        recording.hit(int(at * SECOND), process, "app:tick", {})
        recording.add("lost", int(at * SECOND), stage="ring_marker", count=count)
    for second in range(11, 20):
        recording.hit(second * SECOND, process, "app:tick", {})
    # The tracer was stopped from 20 s to 40 s.
    recording.hit(40 * SECOND, process, "app:tick", {})
    recording.add("lost", 40 * SECOND + MS, stage="ring_marker", count=50_000)
    path = recording.end(50 * SECOND, lost=54_321).save(tmp_path / "a")
    for window, lost in ((2, 4), 20), ((5, 10), 320), ((12, 15), 0), ((21, 25), 50_000):
        assert both_ways(proctap, tmp_path, *between(*window), path)["loss"]["events"] == lost
        parse_events((tmp_path / "slice").read_bytes()).check_run()
    for words in ("-p", 10), ("-m", "tick"):
        assert both_ways(proctap, tmp_path, *words, path)["loss"]["events"] == 54_321


def test_loss_that_only_the_summary_tells_of_is_kept_unless_it_was_elsewhere(proctap, tmp_path):
    recording, _, edges = server(20)
    path = recording.end(20 * SECOND, lost=7).save(tmp_path / "a")
    for words in ("-p", 10), between(12, 15):
        assert both_ways(proctap, tmp_path, *words, path)["loss"]["stages"] == {"unknown": 7}
    newest = recording.save(tmp_path / "b", edges[1])
    assert not any(both_ways(proctap, tmp_path, *between(12, 15), newest)["loss"].values())


@pytest.mark.parametrize("words, reasons", [
    (between(0.02, 0.09), {}),
    (between(0.15, 0.16), {"refused": 1}),
    (between(0.45, 0.55), {"late": 40, "semaphore": 1}),
    (between(0.9, 1), {"semaphore": 1}),
    (("-p", 10), {"late": 42, "refused": 1, "semaphore": 1}),
    (("-p", 11), {"late": 42, "semaphore": 1}),
], ids=str)
def test_gaps_are_kept_where_they_reach_into_it(proctap, tmp_path, words, reasons):
    report = both_ways(proctap, tmp_path, *words, with_gaps().save(tmp_path / "a"))
    assert report["gaps"]["reasons"] == reasons
    assert [row["reason"] for row in report["gaps"]["rows"] if row["open"]] == [
        reason for reason in reasons if reason == "semaphore"]
    parse_events((tmp_path / "slice").read_bytes()).check_run()


def test_the_events_of_a_later_dump_are_found_by_their_own_times(proctap, tmp_path):
    recording = Recording()
    vm = recording.spawn(0, 10, ["vm"])
    recording.exit(8 * SECOND, recording.spawn(7 * SECOND, 11, ["helper"], vm))
    recording.add("dump", 20 * SECOND, trigger="signal", events=10, since=recording.time(SECOND))
    for second in range(1, 11):
        recording.hit(second * SECOND, vm, "app:tick", {"n": second})
    path = recording.save(tmp_path / "a")
    report = both_ways(proctap, tmp_path, *between(2, 4), path)
    assert (report["markers"][0]["count"], len(report["processes"])) == (3, 1)
    assert not any(report["loss"].values())
    last = proctap.run("show", "--format", "bare", "--last", "11s", path)
    assert last.stdout == "app:tick n=9\napp:tick n=10\n"


def test_one_job_of_several(proctap, tmp_path):
    recording = Recording()
    for job, count in ("all", 3), ("slow", 1):
        process = recording.spawn(0, 10, ["db"], job=job)
        for _ in range(count):
            recording.hit(MS, process, "db:query", {}, MS, job=job)
    recording.add("lost", 3 * MS, stage="ring_marker", count=9, job="all")
    path = recording.end(SECOND, lost=9).save(tmp_path / "a")
    for job, count, lost in ("all", 3, 9), ("slow", 1, 0):
        report = both_ways(proctap, tmp_path, "--job", job, path)
        assert [(it["job"], it["count"]) for it in report["spans"]] == [(job, count)]
        assert report["loss"]["events"] == lost


def test_the_exports_take_the_same_options(proctap, tmp_path):
    path = server()[0].end(50 * SECOND).save(tmp_path / "a")
    trace = json.loads(output_of(proctap, "export", "--to", "perfetto", "--last", "3s", path))
    assert [it["args"]["n"] for it in trace["traceEvents"] if it["name"] == "tick"] == [47, 48, 49]
    assert trace["otherData"]["loss"] == []
