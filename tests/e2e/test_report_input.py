"""How `show`, `report` and `export` read a recording."""

import itertools
import json
import lzma
import os
import pty
import re
import resource
import signal

import pytest

from harness import process_status, wait_until
from recording import MS, SECOND, Recording, build, output_of, report_of

pytestmark = pytest.mark.host_only

COMMANDS = [("report",), ("export", "--to", "perfetto"), ("export", "--to", "html")]


def written(path, content):
    path.write_bytes(content)
    return path


@pytest.fixture
def rotated(tmp_path):
    """The files of one run, oldest first: a server, and in each file one of its children."""
    recording = Recording()
    server = recording.process(10, -60 * SECOND)
    edges = [0]
    for n in range(3):
        if n:
            recording.rotate(n * SECOND)
        recording.present(n * SECOND, server, ["sh"], **({"repeat": True} if n else {}))
        recording.hit(n * SECOND + MS, server, "app:tick", {})
        recording.exit(n * SECOND + 3 * MS, recording.spawn(n * SECOND, 20 + n, ["job"], server))
        edges.append(len(recording.lines) if n < 2 else None)
    recording.end(3 * SECOND)
    return [recording.save(tmp_path / name, first, last)
            for name, first, last in zip(["e.2", "e.1", "e"], edges, edges[1:])]


def test_a_rotated_set_in_any_order_and_with_copies(proctap, rotated, tmp_path):
    whole = written(tmp_path / "whole", b"".join(path.read_bytes() for path in rotated))
    expected = report_of(proctap, whole)
    assert [it["pid"] for it in expected["processes"]] == [10, 20, 21, 22]
    assert expected["processes"][0]["duration_ns"] == 63 * SECOND
    assert (expected["markers"][0]["count"], len(expected["runs"])) == (3, 1)
    assert not any(expected["loss"].values())
    for order in itertools.permutations(rotated):
        assert report_of(proctap, *order) == expected
    empty = written(tmp_path / "e.0", b"")
    assert report_of(proctap, rotated[1], whole, *rotated, empty) == expected
    newest_first = b"".join(path.read_bytes() for path in [*reversed(rotated), whole, rotated[1]])
    with written(tmp_path / "cat", newest_first).open() as stream:
        assert report_of(proctap, stdin=stream) == expected


def test_a_file_that_is_left_out_is_loss(proctap, rotated):
    report = report_of(proctap, rotated[0], rotated[2])
    assert report["loss"]["missing_lines"] == len(rotated[1].read_bytes().splitlines())
    assert output_of(proctap, "report", rotated[1]).startswith(
        "LOSS: 6 lines missing: a rotated file was left out, or lines were removed.\n"
        "LOSS: 1 run with no summary")


def test_runs_in_one_file_with_a_crash_and_a_reboot_between(proctap, tmp_path):
    runs = [Recording("a"), Recording("b"), Recording("c", boot_id="next", day=2)]
    for run in runs:
        run.present(MS, run.process(10, -SECOND), ["server"])
        run.hit(2 * MS, run.process(10, -SECOND), "app:tick", {"text": "é"})
    torn = runs[0].bytes()[:-5]  # within the é
    later = b"".join(run.end(SECOND).bytes() for run in runs[1:])
    path = written(tmp_path / "a", torn + b"\n" + later)
    report = report_of(proctap, path)
    assert [run["complete"] for run in report["runs"]] == [False, True, True]
    assert (report["loss"]["torn_lines"], report["markers"][0]["count"]) == (1, 2)
    assert [it["started"][:19] for it in report["processes"]] == [
        "2026-02-28T23:59:59", "2026-03-01T23:59:59"]
    assert report["duration_ns"] == 86_401 * SECOND


@pytest.mark.parametrize("change", [
    lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    lambda data: b"\n" + data.replace(b"\n", b"\n \t\n"),
    lambda data: data.rstrip(),
    lambda data: data.replace(b'{"type"', b'{"new": {"a": [1, null]}, "type"'),
    lambda data: b"\n".join(json.dumps(json.loads(line), sort_keys=True).encode()
                            for line in data.splitlines()),
], ids=["bom-crlf", "blank-lines", "no-last-newline", "unknown-field", "rewritten"])
def test_the_same_events_saved_another_way(proctap, tmp_path, change):
    expected = report_of(proctap, build().save(tmp_path / "a"))
    assert report_of(proctap, written(tmp_path / "b", change(build().bytes()))) == expected


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[-1])
def test_an_unknown_type_and_a_torn_last_line(proctap, tmp_path, command):
    recording = build()
    recording.lines[-1] = {"type": "from_the_future", "seq": 16, "pid": "any"}
    path = written(tmp_path / "a", recording.bytes() + b'{"type":"exit","seq":17,"ti')
    text = output_of(proctap, *command, path)
    assert "1 line torn" in text and "good file.c" in text and "line missing" not in text


@pytest.mark.parametrize("line, cause", [
    (b"make: *** Error 2", "it is not valid JSON at column 1"),
    (b'{"type":"exit","seq":', "its JSON stops short"),
    (b'{"type":"ready","boot_ns":1,"a":"\xff"}', "it is not valid JSON at column 34"),
    (b"42", "it is not a JSON object"),
    (b'{"type":"exit","boot_ns":1,"pid":"12"}', '"pid" is not a process or thread id'),
    (b'{"type":"ready","boot_ns":1,"time":"1/3/2026"}',
     '"time" is not an RFC 3339 time from 1970 to 2100'),
    (b"[" * 1_000_000, "it is nested more than 32 deep"),
    (b"x" * (17 << 20), "it is longer than 16 MiB"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_line_is_named_or_skipped(proctap, tmp_path, line, cause):
    path = written(tmp_path / "a", build().bytes(0, 3) + b"\n" + line + b"\n" + build().bytes(3))
    for command in COMMANDS:
        failed = proctap.run(*command, path)
        assert (failed.returncode, failed.stdout) == (1, "")
        assert failed.stderr == (f"proctap: {path}: line 5: {cause}\n"
                                 "hint: mend or remove that line, or pass --skip-bad-lines\n")
    skipped = proctap.run("report", "--json", "--skip-bad-lines", path)
    assert skipped.stderr == f"proctap: warning: {path}: line 5: {cause}\n"
    report = json.loads(skipped.stdout)
    assert (report["loss"]["bad_lines"], report["events"]) == (1, 17)


@pytest.mark.parametrize("content, message", [
    (b"", "there are no proctap events in"),
    (b"05:00:01.123 4242 sh exec ls\n", "--format json"),
    (json.dumps(build().lines[0], indent=2).encode(), "jq -c"),
    (build().bytes().replace(b"\n", b"\r"), "carriage return"),
    (json.dumps(build().lines).encode(), "one JSON array"),
    (b"\xef\xbb\xbf" + json.dumps(build().lines, indent=2).encode(), "jq -c '.[]'"),
    (lzma.compress(build().bytes()), "xzcat"),
    (build().bytes().decode().encode("utf-16"), "iconv"),
    (build().bytes().replace(b'"schema":1', b'"schema":2'), "a newer proctap"),
    (build().bytes() + b"garbage", "line 18"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_is_no_recording(proctap, tmp_path, content, message):
    failed = proctap.run("report", written(tmp_path / "a", content))
    assert failed.returncode == 1 and message in failed.stderr


def test_no_file_a_folder_and_a_terminal(proctap, tmp_path):
    for path, message in (tmp_path / "none", "No such file"), (tmp_path, "Is a directory"):
        failed = proctap.run("report", path)
        assert failed.returncode == 1 and f"{path}: " in failed.stderr and message in failed.stderr
    controller, terminal = pty.openpty()
    failed = proctap.run("report", stdin=terminal)
    os.close(controller)
    os.close(terminal)
    assert failed.returncode == 2 and "no recording was given" in failed.stderr


def test_it_needs_no_privileges(proctap, programs, workdir, root):
    path = build().save(workdir / "a")
    proctap.path = programs.copy(proctap.path)
    nobody = dict(user=65534, group=65534, extra_groups=[])
    path.chmod(0o644)
    assert len(report_of(proctap, path, **nobody)["processes"]) == 6
    path.chmod(0o600)
    assert "private to the user who made it" in proctap.run("report", path, **nobody).stderr


@pytest.mark.no_sanitizer
@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[-1])
def test_a_recording_larger_than_memory(proctap, command):
    memory = (48 if "html" in command else 16) << 20
    recording = Recording()
    recording.hit(1, recording.spawn(0, 10, ["sh"]), "app:log", {"text": "x" * 4000})
    with open(os.devnull, "w") as nowhere:
        reader = proctap.start(*command, stdout=nowhere, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_DATA, (memory, memory)))
    hit = recording.bytes(-1)
    for seq in range(3 * memory // 2 // len(hit)):
        reader.popen.stdin.write(hit.replace(b'"seq":2', b'"seq":%d' % seq))
    assert (reader.finish(), reader.stderr) == (0, "")


@pytest.mark.no_sanitizer
def test_a_large_file_is_read_without_room_for_a_second_thread(proctap, tmp_path):
    recording = Recording()
    process = recording.spawn(0, 10, ["sh"])
    for at in range(1, 1001):
        recording.hit(at, process, "app:log", {"text": "x" * 4000})
    path = recording.end(SECOND).save(tmp_path / "large.jsonl")

    def limit():
        resource.setrlimit(resource.RLIMIT_STACK, (32 << 20,) * 2)  # which a thread gets too
        resource.setrlimit(resource.RLIMIT_DATA, (16 << 20,) * 2)

    assert output_of(proctap, "show", path, preexec_fn=limit).count("app:log") == 1000


def test_progress_shows_on_a_terminal_and_is_wiped(proctap, tmp_path):
    recording = Recording()
    process = recording.spawn(0, 10, ["sh"])
    for at in range(10_000):
        recording.hit(at, process, "app:tick", {})
    controller, terminal = pty.openpty()
    assert proctap.run("report", recording.save(tmp_path / "a"), stderr=terminal).returncode == 0
    shown = os.read(controller, 65536).decode()
    os.close(controller)
    os.close(terminal)
    assert re.match(r"\r\[#+ +\] +\d+%  1.00M, [\d,]+ events", shown)
    assert shown.endswith("\r\x1b[K")


def test_ctrl_c_on_a_pipeline_still_gives_the_report(proctap):
    def catches_interrupts():
        return int(process_status(report.pid)["SigCgt"], 16) & 1 << signal.SIGINT - 1

    report = proctap.start("report",
                           preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    report.popen.stdin.write(build().bytes(0, -1))
    report.until(catches_interrupts, "it reads the pipe")
    report.signal(signal.SIGINT)
    wait_until(lambda: not catches_interrupts(), "the signal to arrive")
    report.popen.stdin.write(build().bytes(-1))
    assert report.finish() == 0 and report.stdout.startswith("Nothing was lost.")
