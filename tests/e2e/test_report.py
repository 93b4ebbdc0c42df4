"""What `proctap report` says."""

import os
import pty
import re
import termios
import unicodedata

import pytest

from recording import (MS, NARROW, NASTY, SECOND, Recording, build, hostile, output_of, report_of,
                       section)

pytestmark = pytest.mark.host_only


def columns(line):
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in line)


def test_text_of_a_build(proctap, tmp_path):
    assert output_of(proctap, "report", "--top", 2, build().save(tmp_path / "a")) == """\
Nothing was lost.

Deaths
pid 12: cc -c bad.c
  It had a segmentation fault (SIGSEGV).
  That was at 2026-03-01T00:00:00.320Z, after 300ms, and it dumped core.
  To run it again:
    (cd /src && /bin/cc -c bad.c)

Recorded   1.00s from 2026-03-01T00:00:00Z on example, 17 events
Processes  6, of which 2 failed; those that ended used 1.73s of CPU

Process tree
PID    TIME     CPU    RSS  STATUS        COMMAND
 10   1.00s   750ms  2.00M  exit 2        make -j2
 11   900ms   675ms  2.00M  exit 0         `- cc -c 'good file.c'
 13   100ms  75.0ms  2.00M  exit 0          `- as
 12   300ms   225ms  2.00M  SIGSEGV core   `- cc -c bad.c
 14  5.00ms  3.75ms  2.00M  exit 0         `- (make)
 15  500ms+       -      -  running        `- daemon

Failures, earliest first
PID   TIME    CPU    RSS  STATUS        COMMAND
 12  300ms  225ms  2.00M  SIGSEGV core  cc -c bad.c
 10  1.00s  750ms  2.00M  exit 2        make -j2

Critical path
PID   START   TIME   SHARE    OWN  COMMAND
 10     0ns  1.00s  100.0%  100ms  make -j2
 11  10.0ms  900ms   90.0%  800ms   `- cc -c 'good file.c'
... and 1 more; see --full
By program: cc 80.0%, as 10.0%, make 10.0%

Slowest processes, by their own time
PID    OWN   TIME    CPU  STATUS   COMMAND
 11  800ms  900ms  675ms  exit 0   cc -c 'good file.c'
 12  300ms  300ms  225ms  SIGSEGV  cc -c bad.c

CPU by program
COUNT    CPU  SHARE  PROGRAM
    2  900ms  52.1%  cc
    2  754ms  43.6%  make
... and 1 more; see --full
"""


def test_processes_as_json(proctap, tmp_path):
    report = report_of(proctap, build().save(tmp_path / "a"))
    assert [(it["pid"], it["depth"], it["argv"], it.get("exit_code"), it.get("signal"))
            for it in report["processes"]] == [
        (10, 0, ["make", "-j2"], 2, None),
        (11, 1, ["cc", "-c", "good file.c"], 0, None),
        (13, 2, ["as"], 0, None),
        (12, 1, ["cc", "-c", "bad.c"], None, "SIGSEGV"),
        (14, 1, ["make", "-j2"], 0, None),
        (15, 1, ["daemon"], None, None),
    ]
    assert report["processes"][3] == {
        "pid": 12, "proc_id": "12-1000020000000", "ppid": 10, "parent_id": "10-1000000000000",
        "comm": "cc", "exe": "/bin/cc", "argv": ["cc", "-c", "bad.c"], "inherited": False,
        "cwd": "/src", "uid": 0, "hits": 0, "state": "ended", "signal": "SIGSEGV",
        "core_dumped": True, "user_ns": 150 * MS, "system_ns": 75 * MS, "max_rss_kb": 2048,
        "depth": 1, "started": "2026-03-01T00:00:00.020000000Z", "offset_ns": 20 * MS,
        "duration_ns": 300 * MS, "own_ns": 300 * MS, "command": "cc -c bad.c", "routine": False,
        "cause": "had a segmentation fault (SIGSEGV)", "rerun": "(cd /src && /bin/cc -c bad.c)",
    }
    assert [it["state"] for it in report["processes"][4:]] == ["ended", "running"]
    assert report["processes"][4]["inherited"]
    assert report["programs"] == [dict(name="cc", count=2, cpu_ns=900 * MS),
                                  dict(name="make", count=2, cpu_ns=753_750_000),
                                  dict(name="as", count=1, cpu_ns=75 * MS)]


def test_a_reused_pid_is_another_process_and_an_orphan_keeps_its_parent(proctap, tmp_path):
    recording = Recording()
    shell = recording.spawn(0, 10, ["sh"])
    first = recording.spawn(MS, 11, ["first"], shell)
    orphan = recording.spawn(2 * MS, 12, ["orphan"], first)
    recording.exit(3 * MS, first, code=1)
    recording.spawn(4 * MS, 11, ["second"], shell)
    recording.exit(5 * MS, {**orphan, "ppid": 1})
    processes = report_of(proctap, recording.save(tmp_path / "a"))["processes"]
    assert [(it["comm"], it["depth"]) for it in processes] == [
        ("sh", 0), ("first", 1), ("orphan", 2), ("second", 1)]


def test_a_chain_of_any_depth_and_a_ring_of_parents(proctap, tmp_path):
    recording = Recording()
    process = recording.spawn(0, 10, ["sh"])
    for pid in range(11, 30_010):
        process = recording.fork(pid, pid, process)
    recording.lines[1]["parent_id"] = process["proc_id"]
    path = recording.save(tmp_path / "a")
    assert [it["depth"] for it in report_of(proctap, path)["processes"]] == list(range(30_000))
    assert max(map(len, output_of(proctap, "report", path, env=NARROW).splitlines())) <= 80


def test_a_large_tree_shows_failures_and_says_what_it_leaves_out(proctap, tmp_path):
    recording = Recording()
    root = recording.spawn(0, 10, ["make"])
    for pid in range(100, 600):
        child = recording.spawn(pid * MS, pid, ["job"], root)
        recording.exit(pid * MS + pid * 1000, child, code=int(pid == 101))
    path = recording.end(SECOND).save(tmp_path / "a")
    rows = section(output_of(proctap, "report", path), "Process tree (the failed and the slowest)")
    assert [int(row.split()[0]) for row in rows[:-1]] == [10, 101, *range(402, 600)]
    assert rows[-1] == "... and 301 more; see --full"
    assert len(section(output_of(proctap, "report", "--full", path), "Process tree")) == 501


def test_what_ended_a_build_is_not_hidden_by_the_tests_of_its_configure(proctap, tmp_path):
    recording = Recording()
    root = recording.spawn(0, 10, ["sh"])
    configure = recording.spawn(MS, 11, ["configure"], root)
    for pid in range(100, 150):
        recording.exit(pid * MS + MS, recording.spawn(pid * MS, pid, ["test"], configure), code=1)
    recording.exit(200 * MS, configure)
    wrapper = recording.spawn(201 * MS, 12, ["gcc"], root)
    recording.exit(990 * MS, recording.spawn(202 * MS, 13, ["cc1"], wrapper), code=1)
    recording.exit(991 * MS, wrapper, code=1)
    recording.exit(SECOND, root, code=2)
    text = output_of(proctap, "report", "--top", 3, recording.end(SECOND).save(tmp_path / "a"))
    assert [row.split()[0] for row in section(text, "Failures, earliest first")] == [
        "13", "12", "10", "..."]
    assert [row.split()[-1] for row in section(text, "Critical path")[:3]] == [
        "sh", "configure", "cc1"]


def test_the_critical_path_of_a_real_make(proctap, root, tmp_path):
    (tmp_path / "Makefile").write_text("all: late\n\tsleep 0.01\nlate:\n\t./wait late\n")
    (tmp_path / "wait").write_text('#!/bin/sh\nsleep 0.2\necho "$1"\n')
    (tmp_path / "wait").chmod(0o755)
    path = tmp_path / "a"
    assert proctap.run("trace", "-o", path, "--", "make", "-j2", cwd=tmp_path).returncode == 0
    report = report_of(proctap, path)
    processes = {it["proc_id"]: it for it in report["processes"]}
    steps = report["critical_path"]["steps"]
    commands = [processes[it["proc_id"]]["command"] for it in steps]
    assert commands == ["make -j2", "sh ./wait late", "sleep 0.2", "sleep 0.01"]
    assert sum(it["own_ns"] for it in steps) == report["processes"][0]["duration_ns"]
    script = processes[steps[1]["proc_id"]]
    assert script["own_ns"] <= script["duration_ns"] - 200 * MS
    assert script["rerun"] == f"(cd {tmp_path.resolve()} && /bin/sh ./wait late)"


def test_loss_comes_first(proctap, tmp_path):
    recording = Recording()
    recording.spawn(0, 10, ["sh"])
    for stage, count in ("ring_marker", 1200), ("output", 4), ("ring_marker", 30):
        recording.add("lost", MS, stage=stage, count=count)
    path = recording.end(2 * MS, lost=1234).save(tmp_path / "a")
    assert output_of(proctap, "report", path).startswith(
        "LOSS: 1,234 events lost while tracing (output 4, ring_marker 1,230).\n\n")
    assert next(iter(report_of(proctap, path).items())) == ("loss", {
        "events": 1234, "stages": {"output": 4, "ring_marker": 1230},
        "missing_lines": 0, "torn_lines": 0, "bad_lines": 0, "damaged_files": 0,
        "unfinished_runs": 0})


def test_markers_and_spans(proctap, tmp_path):
    recording = Recording()
    server = recording.spawn(0, 10, ["server"])
    for n in range(1, 101):
        recording.hit(n * SECOND, server, "db:query", {"sql": f"SELECT {n}"}, duration=n * MS)
    recording.hit(0, server, "db:query", {"sql": "stuck", "id": 2**64 - 1},
                  duration=101 * SECOND, unfinished=True)
    recording.hit(102 * SECOND, server, "db:flush", {})
    path = recording.end(103 * SECOND, hits={
        "db:flush": dict(fired=7, written=1, filtered=6, lost=0),
        "db:idle": dict(fired=0, written=0, filtered=0, lost=0)}).save(tmp_path / "a")
    text = output_of(proctap, "report", "--top", 2, path)
    assert section(text, "Markers") == [
        "1 7 6 0 db:flush", "Hits that became spans are recorded under Spans.",
        "1 marker never fired; see --full"]
    assert section(text, "Spans") == ["100 1 5.05s 50.0ms 90.0ms 99.0ms 100ms db:query"]
    assert section(text, "Slowest spans") == [
        "100ms 10 query SELECT 100", "99.0ms 10 query SELECT 99"]
    assert section(text, "Unfinished spans") == [
        "1m41s+ 10 query sql=stuck id=18446744073709551615"]
    report = report_of(proctap, path)
    assert report["spans"] == [dict(
        provider="db", name="query", count=100, unfinished=1, sum_ns=5050 * MS, p50_ns=50 * MS,
        p90_ns=90 * MS, p99_ns=99 * MS, max_ns=100 * MS, from_buckets=False)]
    assert report["slowest_spans"][0]["args"] == {"sql": "SELECT 100"}
    assert report["unfinished_spans"][0]["args"] == {"sql": "stuck", "id": 2**64 - 1}


def test_stats_add_up_over_intervals(proctap, tmp_path):
    recording = Recording()
    for at in SECOND, 2 * SECOND:
        common = dict(provider="db", interval_ns=SECOND)
        recording.add("stats", at, **common, name="read", count=5, by="file", key="a")
        recording.add("stats", at, **common, name="read", count=2, by="file", key=None, other=True)
        recording.add("stats", at, **common, name="query", count=10, sum_ns=9000, p50_ns=1,
                      p99_ns=1, unfinished=1,
                      buckets=[dict(le_ns=512, count=9), dict(le_ns=8192, count=1)])
    text = output_of(proctap, "report", recording.end(2 * SECOND).save(tmp_path / "a"))
    assert section(text, "Markers")[0] == "14 - - - db:read"
    assert section(text, "Spans") == ["20 2 18.0us <512ns <512ns <8.19us <8.19us db:query"]
    assert section(text, "Counts by key") == ["10 5.0 db:read file=a", "4 2.0 db:read (other)"]


def test_keys_rank_by_total_time_or_by_their_sum_and_a_sliver_has_no_rate(proctap, tmp_path):
    recording = Recording()

    def row(at, interval, name, count, keys, **more):
        recording.add("stats", at, provider="db", name=name, interval_ns=interval, count=count,
                      by=",".join(keys), key=",".join(keys.values()), keys=keys, **more)

    def spans(total):
        return dict(sum_ns=total, p50_ns=1, p99_ns=1, unfinished=0,
                    buckets=[dict(le_ns=2**20, count=1)])

    row(SECOND, SECOND, "query", 900, dict(sql="often"), **spans(100 * MS))
    row(SECOND, SECOND, "query", 2, dict(sql="heavy"), **spans(890 * MS))
    row(SECOND, SECOND, "read", 50, dict(file="a,b", user="c"), sum_of="bytes", sum=-7)
    row(SECOND, SECOND, "read", 3, dict(file="a", user="b,c"), sum_of="bytes", sum=4000)
    row(SECOND + 3 * MS, 3 * MS, "query", 1, dict(sql="last"), **spans(10 * MS))
    row(SECOND + 3 * MS, 3 * MS, "read", 1, dict(file="a", user="b,c"), sum_of="bytes", sum=96)
    path = recording.end(SECOND + 3 * MS).save(tmp_path / "a")
    text = output_of(proctap, "report", path)
    assert section(text, "Time by key") == ["890ms 89.0% 2 2.0 db:query sql=heavy",
                                            "100ms 10.0% 900 900 db:query sql=often",
                                            "10.0ms 1.0% 1 - db:query sql=last"]
    assert section(text, "Counts by key") == ["4 3.0 4,096 db:read file=a user=b,c",
                                              "50 50.0 -7 db:read file=a,b user=c"]
    keys = report_of(proctap, path)["keys"]
    assert [(it["key"], it["peak_per_s"]) for it in keys[:3]] == [
        ("heavy", 2), ("often", 900), ("last", None)]
    assert keys[3] == dict(provider="db", name="read", by="file,user", key="a,b,c", count=4,
                           keys=dict(file="a", user="b,c"), sum_ns=None, sum_of="bytes", sum=4096,
                           peak_per_s=3)


def test_text_is_cut_for_a_terminal_and_not_for_a_pipe(proctap, tmp_path):
    recording = Recording()
    argv = ["cc", *(f"-DOPTION_{n}" for n in range(100))]
    recording.spawn(0, 10, argv)
    path = recording.end(MS).save(tmp_path / "a")
    assert " ".join(argv) in output_of(proctap, "report", path)
    controller, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    assert proctap.run("report", path, stdout=terminal).returncode == 0
    os.close(terminal)
    with open(controller, "rb", buffering=0) as screen:
        shown = b""
        while b"-DOPTION_99\r\n" not in shown:
            shown += screen.read(4096)
    assert max(map(len, shown.splitlines())) == 120


def test_a_targets_text_stays_text_and_fits(proctap, tmp_path):
    path = hostile().save(tmp_path / "a")
    text = output_of(proctap, "report", path, env=NARROW)
    piped = output_of(proctap, "report", path)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text + piped)
    assert "\\x1b[2J" in text
    assert max(map(columns, text.splitlines())) == 80
    assert output_of(proctap, "report", "--json", path).isascii()
    assert report_of(proctap, path)["processes"][1]["argv"] == ["echo", NASTY]


def test_a_real_trace_through_a_pipe(proctap, children, root):
    script = '"$0" trace -- sh -c "/bin/true; sh -c \'kill -9 \\$\\$\'; exit 3" | "$0" report'
    pipeline = children.start("sh", "-c", script, proctap.path)
    assert pipeline.finish() == 0
    rows = [row.split(maxsplit=4)[4] for row in section(pipeline.stdout, "Process tree")]
    assert rows[0].startswith("exit 3 sh -c")
    assert rows[1:] == ["exit 0 `- true", "SIGKILL `- sh -c 'kill -9 $$'"]
