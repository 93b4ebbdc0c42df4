"""The output survives rotation, crashes, slow readers and full disks, and accounts for all."""

import os
import pty
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from harness import parse_events, process_status, wait_until
from recordings import (Reader, account, collect, contents, read_run, rotated_files, stop,
                        wait_for_text, whole_run)

pytestmark = [pytest.mark.host_only, pytest.mark.usefixtures("root")]

FLOOD = 150_000  # far more than a small ring and the output's buffer hold together


@pytest.fixture
def path(workdir):
    return workdir / "events.jsonl"


def start_piped(proctap, target, *args):
    child = proctap.start("trace", "-p", target.pid, "-m", "test:tick", *args,
                          stdout=subprocess.PIPE)
    reader = Reader(child.popen.stdout.fileno())
    reader.read_until('"type":"ready"')
    return child, reader


def flood(target, batches=1):
    """Returns how many it fired. The pauses let proctap empty the ring, so the output fills."""
    for _ in range(batches * FLOOD // 2000):
        target.ask("tick 2000")
        target.ask("sleep 2")
    return batches * FLOOD


def test_rotation_by_size_gives_private_files_that_stand_alone(proctap, target, marker, path):
    child = collect(proctap, path, "-p", target.pid, "--rotate-size", "16K", "--rotate-keep", 999,
                    umask=0)
    target.ask("tick 3000")
    stop(child)
    files = rotated_files(path)
    assert len(files) > 30
    for file in files:
        assert file.stat().st_size <= 16384 and stat.S_IMODE(file.stat().st_mode) == 0o600
    for file in files[1:]:
        start, present = parse_events(file.read_bytes())[:2]
        assert (start["type"], start["repeat"], present["repeat"]) == ("start", True, True)
        assert (present["pid"], present["argv"]) == (target.pid, [str(marker)])
    events = read_run(path)
    assert account(events, 3000) == 0
    assert events.of("marker").values("args.arg1") == list(range(3000))
    assert len(set(events.of("start").values("run_id"))) == 1


@pytest.mark.parametrize("shown", ["present,fork,exit,comm,marker", "present,fork,comm,marker"])
def test_rotation_by_time_repeats_only_the_living(proctap, target, path, shown):
    child = collect(proctap, path, "-p", target.pid, "-f", "--events", shown,
                    "--rotate-interval", "100ms", "--rotate-keep", 999)
    target.ask("rename renamed")
    dead = int(target.ask("fork 5"))
    wait_for_text(child, path, f'"pid":{dead},')
    fired = 5
    for _ in range(3):
        files = len(rotated_files(path))
        target.ask("tick 1")
        fired += 1
        wait_until(lambda: len(rotated_files(path)) > files, "a rotation")
    stop(child)
    last = parse_events(path.read_bytes())
    assert [(e["pid"], e["comm"]) for e in last.of("present")] == [(target.pid, "renamed")]
    assert account(read_run(path), fired) == 0


def test_rotation_replaces_planted_links_and_drops_the_oldest(proctap, target, workdir, path):
    victim = workdir / "victim"
    victim.write_text("precious")
    Path(f"{path}.1").symlink_to(victim)
    Path(f"{path}.2").hardlink_to(victim)
    child = collect(proctap, path, "-p", target.pid, "--rotate-size", "4K", "--rotate-keep", 2)
    target.ask("tick 200")
    stop(child)
    assert victim.read_text() == "precious"
    assert len(rotated_files(path)) == 3
    kept = parse_events(b"".join(map(contents, rotated_files(path))))
    ticks = kept.of("marker").values("args.arg1")
    assert ticks == list(range(ticks[0], 200)) and ticks[0] > 0
    assert kept.summary["hits"]["test:tick"]["written"] == 200


@pytest.mark.parametrize("command", ["trace", "collect"])
@pytest.mark.parametrize("plant, cause", [(Path.symlink_to, "symbolic link"),
                                          (Path.hardlink_to, "hard link")])
def test_a_planted_link_is_refused(proctap, target, workdir, path, command, plant, cause):
    victim = workdir / "victim"
    victim.write_text("precious")
    plant(path, victim)
    child = proctap.run(command, "-p", target.pid, "-o", path)
    assert child.returncode == 1 and cause in child.stderr and "hint:" in child.stderr
    assert victim.read_text() == "precious"


def test_another_users_file_in_a_shared_directory_is_refused(proctap, target, workdir, path):
    workdir.chmod(0o1777)
    path.touch()
    os.chown(path, 65534, 65534)
    child = proctap.run("collect", "-p", target.pid, "-o", path)
    assert child.returncode == 1 and "another user" in child.stderr
    assert path.read_bytes() == b""


def test_a_restart_closes_off_a_torn_line_and_appends(proctap, target, path):
    crashed = collect(proctap, path, "-p", target.pid)
    target.ask("tick 10")
    wait_for_text(crashed, path, '"arg1":9}')
    crashed.signal(signal.SIGKILL)
    crashed.wait()
    torn = path.read_bytes()[:-20]
    path.write_bytes(torn)

    child = proctap.start("collect", "-m", "test:tick", "-o", path, "-p", target.pid)
    child.until(lambda: path.read_bytes().count(b'"type":"ready"') == 2, "the second ready")
    target.ask("tick 7")
    stop(child)
    data = path.read_bytes()
    assert data.startswith(torn + b"\n")
    assert account(whole_run(data[len(torn) + 1:]), 7) == 0


@pytest.mark.parametrize("command", ["trace", "collect"])
def test_a_second_writer_is_refused_also_after_a_rotation(proctap, target, path, command):
    first = collect(proctap, path, "-p", target.pid, "--rotate-size", "8K", "--rotate-keep", 99)
    for fired in (1, 100):
        target.ask(f"tick {fired}")
        wait_for_text(first, path, f'"arg1":{fired - 1}}}')
        second = proctap.run(command, "-p", target.pid, "-o", path)
        assert second.returncode == 1 and "another process is writing" in second.stderr
    stop(first)
    assert len(rotated_files(path)) > 1
    assert account(read_run(path), 101) == 0


def test_sighup_follows_a_file_that_was_moved_away(proctap, target, path):
    child = collect(proctap, path, "-p", target.pid)
    target.send("tick 3000")
    path.rename(f"{path}.1")
    child.signal(signal.SIGHUP)
    child.until(lambda: contents(path), "the new file")
    target.read_line()
    target.ask("tick 10")
    stop(child)
    assert parse_events(path.read_bytes())[0]["repeat"]
    assert account(read_run(path), 3010) == 0


def test_a_pause_that_the_ring_can_hold_loses_nothing(proctap, target):
    child, reader = start_piped(proctap, target)
    target.ask("tick 25000")  # more than the output's buffer
    target.ask("sleep 100")
    assert account(reader.read_run(child), 25000) == 0


@pytest.mark.parametrize("before", [0, 25000])
def test_an_exec_in_a_pause_costs_none_of_the_hits_after_it(proctap, target, marker, before):
    child, reader = start_piped(proctap, target)
    child.freeze()
    target.ask(f"tick {before}")
    target.ask(f"exec {marker}")
    target.ask("tick 25000")
    child.thaw()
    target.ask("sleep 500")
    events = reader.read_run(child)
    assert account(events, before + 25000) <= before
    began = events.one("exec")["boot_ns"]
    assert sum(time > began for time in events.of("marker").values("boot_ns")) == 25000


def test_a_stalled_pipe_costs_markers_and_no_lifecycle_event(proctap, target):
    child, reader = start_piped(proctap, target, "-f", "--ring-size", "1M")
    fired = flood(target)
    forked = [int(target.ask("fork 2000")) for _ in range(50)]
    fired += 50 * 2000

    def tick_anew():
        nonlocal fired
        fired += 1
        target.ask("rename resumed")
        target.ask("tick 1")

    reader.read_until('"comm":"resumed","tid":%d,"provider"' % target.pid, meanwhile=tick_anew)
    events = reader.read_run(child)
    assert account(events, fired) > FLOOD
    assert "output" in events.of("lost").values("stage")
    assert events.of("fork").values("pid") == events.of("exit").values("pid") == forked


@pytest.mark.no_sanitizer
@pytest.mark.parametrize("later", [0, 200], ids=["silence", "smaller bursts"])
def test_a_stalled_pipe_takes_bounded_memory_and_gives_it_back(proctap, target, later):
    child, reader = start_piped(proctap, target, "--ring-size", "1M")
    idle = child.heap_kb()
    fired = flood(target, batches=3)
    assert 1024 < child.heap_kb() - idle < 4096
    reader.read_until('"stage":"output"')

    def is_given_back():
        nonlocal fired
        fired += later
        target.ask(f"tick {later}")
        target.ask("sleep 50")
        return reader.read() or child.heap_kb() - idle < 768

    wait_until(is_given_back, "the memory to be given back")
    assert account(reader.read_run(child), fired) > 0


def test_a_flood_that_overruns_the_ring_crowds_out_no_lifecycle_event(proctap, target, marker,
                                                                      path):
    child = collect(proctap, path, "-p", target.pid, "-f", "--ring-size", "256K")
    child.signal(signal.SIGSTOP)
    wait_until(lambda: process_status(child.pid)["State"][0] == "T", "proctap to stop")
    target.ask(f"tick {FLOOD}")
    forked = [int(target.ask("fork 100")) for _ in range(20)]
    assert target.ask(f"exec {marker}") == "ready"
    child.signal(signal.SIGCONT)
    stop(child)
    events = read_run(path)
    assert account(events, FLOOD + 2000) > 0
    assert set(events.of("lost").values("stage")) == {"ring_marker"}
    assert events.of("fork").values("pid") == events.of("exit").values("pid") == forked
    assert events.one("exec")["pid"] == target.pid


class Disk:
    """A small tmpfs in a mount namespace of its own, which `via` enters."""

    def __init__(self, children, folder, size):
        folder.mkdir()
        holder = children.start("unshare", "--mount", "sh", "-c",
                                f'mount -t tmpfs -o size={size} tmpfs "$0" && exec cat', folder)
        holder.ask("mounted")
        self.via = ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt"]
        self.inside = folder / "events.jsonl"
        self.outside = Path(f"/proc/{holder.pid}/root{self.inside}")
        self.ballast = self.outside.with_name("ballast")
        self.ballast.write_bytes(bytes(size - 65536))


@pytest.fixture
def full_disk(proctap, children, target, workdir):
    """A collector whose disk has filled up, that disk, and how many markers were fired."""
    disk = Disk(children, workdir / "disk", 32 << 20)
    child = collect(proctap, disk.inside, "-p", target.pid, "--ring-size", "1M",
                    seen_at=disk.outside, via=disk.via)
    fired = flood(target)
    child.until(lambda: "No space left" in child.stderr, "the warning")
    return child, disk, fired


def test_writing_resumes_when_a_full_disk_has_room(full_disk, target):
    child, disk, fired = full_disk
    disk.ballast.unlink()
    wait_for_text(child, disk.outside, '"stage":"output"')
    stop(child)
    assert account(read_run(disk.outside), fired) > 0
    assert child.stderr.count("No space left") == 1


def test_sighup_lets_go_of_a_deleted_file_that_fills_the_disk(full_disk):
    child, disk, fired = full_disk
    with disk.outside.open("rb") as deleted:
        disk.outside.unlink()
        child.signal(signal.SIGHUP)
        child.until(disk.outside.exists, "the new file")
        wait_until(lambda: not any(os.readlink(fd).endswith("events.jsonl (deleted)")
                                   for fd in Path(f"/proc/{child.pid}/fd").iterdir()
                                   if fd.exists()), "the old file to be closed")
        disk.ballast.unlink()
        stop(child)
        assert account(whole_run(deleted.read() + disk.outside.read_bytes()), fired) > 0


def test_ending_on_a_full_disk_fails_and_leaves_whole_lines(full_disk):
    child, disk, _ = full_disk
    child.signal(signal.SIGTERM)
    assert child.wait() == 1
    assert "bytes of events are not written" in child.stderr
    events = parse_events(disk.outside.read_bytes())
    events.check_sequence()
    assert events.of("marker")


def test_the_rate_limit_counts_what_it_drops_for_each_marker(proctap, target):
    trace = proctap.trace("-p", target.pid, "-m", "test:tick", "-m", "test:twice",
                          "--rate-limit", 100)
    target.ask(f"tick {FLOOD}")
    target.ask("twice")
    events = trace.stop()
    ticks = events.of("marker", name="tick")
    seconds = (events.summary["boot_ns"] - ticks[0]["boot_ns"]) // 10**9
    assert 100 <= len(ticks) <= 100 * (seconds + 2)
    assert account(events, FLOOD) > 0
    assert set(events.of("lost").values("stage")) == {"rate_limit"}
    assert len(events.of("marker", name="twice")) == 2


def ring_contents(pid):
    rings = [line.split()[0].split("-") for line in Path(f"/proc/{pid}/maps").open()
             if "bpf-map" in line]
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return b"".join(os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
                        for start, end in rings)


@pytest.mark.parametrize("hidden", [False, True])
def test_no_argv_keeps_secrets_out_of_the_ring(proctap, target, marker, path, hidden):
    child = collect(proctap, path, "-p", target.pid, "--ring-size", "1M", "--rotate-size", "4K",
                    "--rotate-keep", 99, *["--no-argv"] * hidden)
    target.send(f"exec /usr/bin/env PASSWORD=hunter2 {marker}")
    assert target.read_line() == "ready"
    target.ask("tick 50")
    assert (b"hunter2" in ring_contents(child.pid)) != hidden
    stop(child)
    events = read_run(path)
    assert ("hunter2" in str(events)) != hidden
    programs = events.of("present") + events.of("exec")
    assert all((e["argv"] is None) == hidden and "partial" not in e for e in programs)
    assert account(events, 50) == 0


def test_a_reader_that_leaves_ends_an_idle_trace_quietly(proctap, target):
    child, _ = start_piped(proctap, target)
    child.popen.stdout.close()
    assert (child.wait(), child.stderr) == (0, "")
    assert target.ask("semaphore") == "0"


def test_a_fifo_may_get_its_reader_later(proctap, target, path):
    os.mkfifo(path)
    child = proctap.start("trace", "-p", target.pid, "-m", "test:tick", "-o", path)
    child.until(lambda: "nothing reads" in child.stderr, "the warning")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as fifo:
        reader = Reader(fifo.fileno())
        reader.read_until('"type":"ready"')
        target.ask("tick 10")
        assert account(reader.read_run(child), 10) == 0


def test_a_collector_outlives_the_reader_of_its_fifo(proctap, target, path):
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as fifo:
        child = proctap.start("collect", "-p", target.pid, "-m", "test:tick", "-o", path)
        first = Reader(fifo.fileno())
        first.read_until('"type":"ready"')
    target.ask("tick 1000")
    child.until(lambda: "nothing reads" in child.stderr, "the warning")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as fifo:
        second = Reader(fifo.fileno())
        second.data += first.data
        assert account(second.read_run(child), 1000) == 0


def test_dev_stdout_is_standard_output(proctap, marker):
    assert account(proctap.record("-m", "test:tick", "-o", "/dev/stdout", "--", marker, "tick 3"),
                   3) == 0


@pytest.mark.parametrize("no_color", ["", "1"])
def test_text_has_colour_on_a_terminal_and_a_target_adds_none(proctap, target, no_color):
    screen, terminal = pty.openpty()
    with open(screen, "rb"), open(terminal, "wb"):
        child = proctap.start("trace", "-t", "-p", target.pid, "-m", "test:text(s:str)",
                              stdout=terminal, env={"NO_COLOR": no_color, "TERM": "xterm"})
        reader = Reader(screen)
        reader.read_until("ready")
        target.ask("hex " + b"\x1b[2J\n".hex())
        reader.read_until(r"test:text s=\x1b[2J\n")
        stop(child)
        assert os.get_blocking(terminal)
    assert (b"\x1b" in reader.data) == (not no_color)


def test_bare_has_messages_alone_and_loss_on_standard_error(proctap, marker):
    child = proctap.run("trace", "--format", "bare", "--rate-limit", 5, "-m", "test:tick(i:int)",
                        "--", marker, "tick 100")
    lines = child.stdout.splitlines()
    assert lines[:5] == [f"test:tick i={i}" for i in range(5)]
    lost = [line.split() for line in child.stderr.splitlines()]
    assert all(words[:3] == ["proctap:", "warning:", "lost"] for words in lost)
    assert len(lines) < 100 == len(lines) + sum(int(words[3]) for words in lost)
