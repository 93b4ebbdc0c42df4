"""Reading the run of a collector whose jobs share their targets."""

import json
import signal

import pytest

from harness import parse_events
from recording import MS, SECOND, Recording, frames, output_of, report_of, section

pytestmark = pytest.mark.host_only


def two_jobs():
    """Job `all` has ten queries, and job `slow` the last of them, a moment later by its clock."""
    recording = Recording()
    for job, lag, first in ("all", 0, 1), ("slow", 700, 10):
        before = len(recording.lines)
        server = recording.spawn(0, 10, ["db"])
        child = recording.spawn(MS, 11, ["backend"], server, env={job.upper(): "1"})
        for n in range(first, 11):
            recording.hit(n * 20 * MS, child, "db:query", {"n": n}, n * MS, stack=frames("main"))
        recording.hit(300 * MS, child, "beam:io", dict(direction="in", kind="tcp", bytes=5))
        recording.about("signal", 400 * MS, child, signal="SIGKILL")
        recording.exit(400 * MS, child, signal="SIGKILL")
        recording.add("stats", SECOND, provider="db", name="read", interval_ns=SECOND, count=first,
                      by="file", key="a")
        for line in recording.lines[before:]:
            line.update(job=job, boot_ns=line["boot_ns"] + lag)
    return recording.end(SECOND, hits={"beam:io": dict(fired=2, written=2, filtered=0, lost=0)})


def test_a_process_counts_once_and_hits_stay_apart(proctap, tmp_path):
    path = two_jobs().save(tmp_path / "a")
    report = report_of(proctap, path)
    assert report["jobs"] == ["all", "slow"]
    assert [(it["pid"], it.get("env")) for it in report["processes"]] == [
        (10, None), (11, {"ALL": "1", "SLOW": "1"})]
    assert report["programs"] == [dict(name="backend", count=1, cpu_ns=399 * MS * 3 // 4)]
    assert [(it["pid"], it["alike"]) for it in report["deaths"]] == [(11, [])]
    assert [it["count"] for it in report["signals"]] == [1]
    assert [(it["job"], it["count"], it["sum_ns"]) for it in report["spans"]] == [
        ("all", 10, 55 * MS), ("slow", 1, 10 * MS)]
    assert [(it["job"], it["count"]) for it in report["keys"]] == [("all", 1), ("slow", 10)]
    assert [(it["job"], it["bytes_in"]) for it in report["erlang"]["connections"]] == [
        ("all", 5), ("slow", 5)]
    head, *jobs = output_of(proctap, "report", path).split("\n== ")
    assert [part.splitlines()[0] for part in jobs] == ["Job all", "Job slow", "All jobs together"]
    assert [section(part, "Spans")[0].split()[0] for part in jobs[:2]] == ["10", "1"]
    assert section(jobs[2], "Markers") == ["- 2 0 0 beam:io"]
    assert "Jobs       all, slow\n" in head and head.startswith("Nothing was lost.")


def test_a_real_collector_and_the_slice_of_one_job(proctap, service, programs, marker, tmp_path):
    service.start(exe=marker, marker="test:tick(n:int)", signals=True,
                  jobs={"all": {}, "late": {"where": "n > 1"}})
    target = programs.start(marker)
    target.ask("tick 3")
    target.signal(signal.SIGKILL)
    target.wait()
    path = tmp_path / "a"
    path.write_text("".join(json.dumps(event) + "\n" for event in service.stop()))
    report = report_of(proctap, path)
    assert [(it["pid"], it["alike"]) for it in report["deaths"]] == [(target.pid, [])]
    assert (len(report["processes"]), report["signals"][0]["count"]) == (1, 1)
    assert {it.get("job"): it["count"] for it in report["markers"]} == {
        None: 0, "all": 3, "late": 1}
    shown = proctap.run("show", "--format", "json", "--job", "late", path)
    part = parse_events(shown.stdout.encode())
    part.check_run()
    assert part.of("marker").values("args") == [{"n": 2}] and len(part.of("exit")) == 1


def test_a_target_that_one_job_lets_go_is_still_the_others(proctap, tmp_path):
    recording = Recording()
    first, second = recording.process(10, 0), recording.process(11, 0)
    for job in "a", "b":
        recording.present(0, first, ["db"], job=job)
    recording.present(0, second, ["db"], job="a")
    for process in first, second:
        recording.about("untracked", MS, process, reason="reload", job="a")
    processes = report_of(proctap, recording.end(SECOND).save(tmp_path / "a"))["processes"]
    assert [it["state"] for it in processes] == ["running", "untracked"]


def test_the_exports_keep_jobs_apart(proctap, tmp_path):
    path = two_jobs().save(tmp_path / "a")
    assert output_of(proctap, "export", "--to", "folded", path).splitlines() == [
        f"job all;backend;db:query;main {55 * MS}", f"job slow;backend;db:query;main {10 * MS}"]
    entries = json.loads(output_of(proctap, "export", "--to", "perfetto", path))["traceEvents"]
    assert [it["pid"] for it in entries if it["name"] == "exec"] == [10, 11]
    assert [it["args"]["job"] for it in entries if it["name"] == "query" and "args" in it] == [
        *["all"] * 10, "slow"]
    assert [it["name"] for it in entries if it["ph"] == "C"] == [
        "db:read a [all]", "db:read a [slow]"]
