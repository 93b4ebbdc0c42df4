"""Gaps and warnings in reports and exports."""

import json

import pytest

from recording import MS, NARROW, NASTY, SECOND, Recording, output_of, report_of, with_gaps

pytestmark = pytest.mark.host_only


def test_they_head_the_report(proctap, tmp_path):
    text = output_of(proctap, "report", with_gaps().save(tmp_path / "a"))
    assert " ".join(text.split("\n\n")[0].split()) == (
        "GAPS: 44 gaps in which hits may be missing, and were not counted (late 42, refused 1, "
        "semaphore 1). "
        "- semaphore in /bin/vm, with no end: it is in .bss "
        "- refused in /lib/a.so, pid 10, for 300ms: no descriptor "
        "- late, 40 times, for 100ms in all: too many "
        "- late in /bin/vm, 2 times, for 5.00ms in all; first: it ran first "
        "WARNING: reload failed (2 times); hint: mend the file")


def test_as_json(proctap, tmp_path):
    report = report_of(proctap, with_gaps().save(tmp_path / "a"))
    assert report["gaps"]["count"] == 44
    assert report["gaps"]["reasons"] == {"late": 42, "refused": 1, "semaphore": 1}
    assert report["gaps"]["rows"][1] == dict(
        reason="refused", file="/lib/a.so", count=1, open=0, duration_ns=300 * MS,
        detail="no descriptor", pid=10, offset_ns=100 * MS)
    assert report["warnings"] == dict(
        count=2, rows=[dict(cause="reload failed", hint="mend the file", count=2)])
    (run,) = report["runs"]
    assert (run["complete"], run["gaps"], run["unmatched_selectors"]) == (False, 44, ["--exe x"])
    assert report["loss"]["unfinished_runs"] == 0


def test_a_last_file_alone_still_tells_of_all_gaps(proctap, tmp_path):
    recording = with_gaps()
    last = next(line["seq"] for line in recording.lines if line.get("repeat"))
    report = report_of(proctap, recording.save(tmp_path / "a", last))
    assert report["gaps"]["reasons"] == {"semaphore": 1, "unknown": 43}
    assert report["duration_ns"] == 200 * MS


def test_each_run_has_ids_of_its_own(proctap, tmp_path):
    files = []
    for name in "ab":
        recording = Recording(run_id=name)
        recording.gap(MS, 1, "limit")
        files.append(recording.save(tmp_path / name))
    assert report_of(proctap, *files)["gaps"]["count"] == 2


def test_a_later_releases_reason_and_stage_keep_their_names(proctap, tmp_path):
    recording = Recording()
    recording.gap(MS, 1, "frozen", duration=MS)
    recording.add("lost", 2 * MS, stage="quota", count=3)
    (tmp_path / "a").write_bytes(recording.end(SECOND, lost=3, gaps=1).bytes())
    report = report_of(proctap, tmp_path / "a")
    assert (report["gaps"]["reasons"], report["loss"]["stages"]) == ({"frozen": 1}, {"quota": 3})


def test_a_flood_takes_a_few_lines_and_is_counted_exactly(proctap, tmp_path):
    recording = Recording()
    for number in range(1, 5001):
        recording.gap(number, number, "late", f"/{number}{NASTY}", NASTY, duration=1)
        recording.add("warning", number, cause=f"{number}{NASTY}", hint=NASTY)
    recording.gap(MS, 9999, "refused", "/rare")
    path = recording.end(SECOND, gaps=5001).save(tmp_path / "a")
    head = output_of(proctap, "report", path, env=NARROW).split("\n\n")[0].splitlines()
    assert len(head) < 50 and all(line.isprintable() and len(line) <= 80 for line in head)
    assert head[2].startswith("    - refused") and "4,995 more warnings" in head[-1]
    report = report_of(proctap, path)
    assert report["gaps"]["reasons"] == {"late": 5000, "refused": 1}
    assert (len(report["gaps"]["rows"]), len(report["warnings"]["rows"])) == (1002, 100)


def test_on_the_perfetto_timeline(proctap, tmp_path):
    trace = json.loads(
        output_of(proctap, "export", "--to", "perfetto", with_gaps().save(tmp_path / "a")))
    events = trace["traceEvents"]
    ends = {it["id"]: it["ts"] for it in events if (it["cat"], it["ph"]) == ("gap", "e")}
    assert sorted((it["args"]["reason"], ends[it["id"]] - it["ts"]) for it in events
                  if (it["cat"], it["ph"]) == ("gap", "b")) == [
        ("late", 2000), ("late", 3000), ("late", 100_000), ("refused", 300_000),
        ("semaphore", 800_000)]
    assert [it["args"]["cause"] for it in events if it["cat"] == "warning"] == ["reload failed"] * 2
    assert trace["otherData"]["loss"][0].startswith("44 gaps")
