"""fork, exec, rename and exit: every field, and the awkward cases."""

import base64
import os
import signal
import socket
import time
from datetime import datetime
from pathlib import Path

import pytest

pytestmark = [pytest.mark.kernel, pytest.mark.portable]


def boot_ns():
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def own_cgroup():
    return Path("/proc/self/cgroup").read_text().split("0::")[1].split("\n")[0]


def kinds(events, **fields):
    return events.of(
        None, lambda e: e["type"] in ("fork", "exec", "comm", "exit"), **fields
    ).values("type")


def test_start_names_the_command(proctap):
    events = proctap.record("--", "true")
    start, command = events.one("start"), events.one("exec")
    assert (start["targets"], start["command_pid"], start["command_id"]) == (
        "command", command["pid"], command["proc_id"])


def test_start_and_present(proctap, programs, marker):
    before = time.time()
    target = programs.start(marker)
    after = time.time()
    events = proctap.trace("-p", target.pid).stop()

    assert events.values("type") == ["start", "present", "ready", "summary"]
    start, present = events[:2]
    assert (start["schema"], start["host"]) == (1, socket.gethostname())
    assert start["kernel"] == os.uname().release
    assert start["boot_id"] == Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    assert start["version"] in proctap.run("--version").stdout
    assert (present["pid"], present["ppid"], present["uid"]) == (target.pid, os.getpid(), 0)
    assert (present["comm"], present["exe"]) == (marker.name, str(marker))
    assert present["argv"] == [str(marker)]
    assert present["parent_id"].startswith(f"{os.getpid()}-")
    assert "ns_pid" not in present and "partial" not in present
    assert before - 0.05 <= datetime.fromisoformat(present["started"]).timestamp() <= after + 0.05


def test_fork_exec_and_exit(proctap, lifecycle, marker, workdir):
    (workdir / "link").symlink_to(marker)
    events = proctap.record("--", lifecycle, "vfork", "./link", "exit 9", cwd=workdir)

    parent, fork = events.one("exec", exe=str(lifecycle)), events.one("fork", comm="lifecycle")
    child = events.of(pid=fork["pid"])
    assert child.values("type") == ["fork", "exec", "exit"]
    assert set(child.values("proc_id")) == {fork["proc_id"]} != {parent["proc_id"]}
    assert set(child.values("ppid")) == {parent["pid"]} == {fork["ptid"]}
    _, execed, ended = child
    assert fork["parent_id"] == execed["parent_id"] == parent["proc_id"]
    assert (execed["exe"], execed["filename"], execed["comm"]) == (str(marker), "./link", "link")
    assert execed["argv"] == ["./link", "exit 9"]
    assert (execed["uid"], execed["cwd"], execed["cgroup"]) == (0, str(workdir), own_cgroup())
    assert (ended["exe"], ended["exit_code"], ended.get("signal")) == (str(marker), 9, None)
    assert ended["duration_ns"] >= ended["boot_ns"] - fork["boot_ns"] > 0


def test_an_event_is_stamped_when_it_happens(proctap, target):
    trace = proctap.trace("-p", target.pid)
    trace.freeze()
    before, wall_before = boot_ns(), time.time()
    target.ask("rename later")
    after, wall_after = boot_ns(), time.time()
    trace.thaw()
    renamed = trace.stop().one("comm")
    assert before <= renamed["boot_ns"] <= after
    assert (
        wall_before - 0.05
        <= datetime.fromisoformat(renamed["time"]).timestamp()
        <= wall_after + 0.05
    )


def test_exit_counts_what_threads_that_are_gone_used(proctap, children, lifecycle):
    shell = children.start("sh", "-c", f"echo ready; read go; exec {lifecycle} consume")
    shell.read_line()
    trace = proctap.trace("-p", shell.pid)
    shell.send("go")
    _, _, usage = os.wait4(shell.pid, 0)
    ended = trace.end().one("exit")
    total = ended["user_ns"] + ended["system_ns"]
    assert 100e6 <= total <= (usage.ru_utime + usage.ru_stime) * 1e9 + 10e6
    # The kernel splits the total by sampling, which is coarse on a busy machine.
    assert ended["user_ns"] == pytest.approx(usage.ru_utime * 1e9, abs=total / 3)
    assert 60 * 1024 <= ended["max_rss_kb"] <= usage.ru_maxrss + 1024


@pytest.mark.parametrize("how", ["group", "thread"])
def test_the_leader_ends_first(proctap, children, lifecycle, how):
    status = children.start(lifecycle, "leader-first", how).wait()
    events = proctap.record("--threads", "--", lifecycle, "leader-first", how, status=status)
    ended = events.one("exit")
    assert (ended["exit_code"], ended["comm"], ended["exe"]) == (
        status,
        "lifecycle",
        str(lifecycle),
    )
    assert events.one("comm", comm="survivor")["seq"] < ended["seq"]


@pytest.mark.parametrize("how", ["group", "thread"])
def test_64_threads_end_at_once(proctap, lifecycle, how):
    events = proctap.record("--threads", "--", lifecycle, "stampedes", how, 10)
    forks = events.of("fork", comm="lifecycle")
    assert len(forks) == 10
    for pid in forks.values("pid"):
        assert events.one("exit", pid=pid)["exit_code"] == 5
        started = events.of("thread_start", pid=pid, ptid=pid).values("tid")
        ended = events.of("thread_exit", lambda e: e["tid"] != pid, pid=pid).values("tid")
        assert len(set(started)) == 63
        assert sorted(ended) == sorted(started)


def test_exec_from_another_thread(proctap, lifecycle, marker):
    events = proctap.record(
        "-m", "test:tick", "--", lifecycle, "thread-exec", marker, "tick 1", "exit 4", status=4
    )
    first = events.one("exec", exe=str(lifecycle))
    assert kinds(events.of(where=lambda e: e["seq"] > first["seq"])) == ["exec", "exit"]
    assert events.one("exit")["exit_code"] == 4
    assert events.one("marker")["tid"] == first["pid"]
    assert {e["proc_id"] for e in events if "proc_id" in e} == {first["proc_id"]}


def test_fork_from_another_thread(proctap, lifecycle):
    events = proctap.record("--threads", "--", lifecycle, "thread-fork")
    thread, fork = events.one("thread_start"), events.one("fork", comm="lifecycle")
    assert (fork["ppid"], fork["ptid"]) == (thread["pid"], thread["tid"])
    assert thread["ptid"] == thread["pid"] != thread["tid"]
    events.one("thread_exit", tid=thread["tid"])


def test_posix_spawn(proctap, lifecycle, marker):
    events = proctap.record("--", lifecycle, "posix_spawn", marker, "exit 2")
    child = events.one("exec", exe=str(marker))
    assert kinds(events, pid=child["pid"]) == ["fork", "exec", "exit"]
    assert child["ppid"] == events.one("exec", exe=str(lifecycle))["pid"]
    assert events.one("exit", pid=child["pid"])["exit_code"] == 2


@pytest.mark.parametrize("how", ["execveat", "fexecve"])
def test_exec_by_descriptor(proctap, lifecycle, marker, workdir, how):
    events = proctap.record("--", lifecycle, how, marker.name, "tick 0", cwd=workdir)
    execed = events.one("exec", exe=str(marker))
    assert execed["argv"] == [marker.name, "tick 0"]
    assert (
        execed["filename"] == {"execveat": f"/dev/fd/3/{marker.name}", "fexecve": "/dev/fd/3"}[how]
    )


def test_a_script(proctap, lifecycle, workdir):
    script = workdir / "job.sh"
    script.write_text(f"#!{lifecycle} nothing\n")
    script.chmod(0o755)
    execed = proctap.record("--", script, "one").one("exec")
    assert (execed["exe"], execed["filename"]) == (str(lifecycle), str(script))
    assert (execed["comm"], execed["argv"]) == (
        "job.sh",
        [str(lifecycle), "nothing", str(script), "one"],
    )


@pytest.mark.parametrize(
    "number, core", [(signal.SIGKILL, False), (signal.SIGSEGV, False), (signal.SIGABRT, True)]
)
def test_death_by_signal(proctap, lifecycle, workdir, number, core):
    events = proctap.record(
        "--", lifecycle, "die", int(number), int(core), cwd=workdir, status=128 + number
    )
    ended = events.one("exit")
    assert (ended["signal"], ended["core_dumped"], ended.get("exit_code")) == (
        number.name,
        core,
        None,
    )


def test_1000_arguments_and_an_empty_one(proctap, lifecycle):
    argv = [str(lifecycle), "nothing", "", *map(str, range(1000)), ""]
    execed = proctap.record("--", *argv).one("exec")
    assert execed["argv"] == argv
    assert "partial" not in execed


def test_an_argument_of_100_kib_is_cut_and_flagged(proctap, lifecycle):
    argv = [str(lifecycle), "nothing", "x" * (100 << 10), "after"]
    cut = proctap.record("--", *argv).one("exec")
    assert cut["partial"] == {"argv": "truncated"}
    assert cut["argv"] == [*argv[:2], "x" * ((32 << 10) - len(f"{argv[0]} {argv[1]} "))]
    whole = proctap.record("--max-argv", "128K", "--", *argv).one("exec")
    assert whole["argv"] == argv and "partial" not in whole


def test_bytes_1_to_255_in_argv_and_paths(proctap, programs, lifecycle, workdir):
    every = bytes(range(1, 256))
    path = programs.copy(lifecycle, os.fsdecode(every.replace(b"/", b"")))
    events = proctap.record("--", path, "nothing", every, "žluť ✓")
    execed = events.one("exec")
    assert execed["argv"][2:] == [every.decode(errors="replace"), "žluť ✓"]
    assert execed["comm"] == every[:15].decode()
    assert execed["partial"]["argv"] == execed["partial"]["exe"] == "invalid_utf8"
    assert base64.b64decode(execed["raw"]["exe"]) == bytes(path)
    assert base64.b64decode(events.one("exit")["raw"]["exe"]) == bytes(path)


def test_a_process_renames_itself(proctap, target, marker):
    trace = proctap.trace("-p", target.pid)
    target.ask("rename one")
    target.ask("rename a-name-that-is-too-long")
    target.finish()
    events = trace.end()
    assert [(e["tid"], e["old_comm"], e["comm"]) for e in events.of("comm")] == [
        (target.pid, marker.name, "one"),
        (target.pid, "one", "a-name-that-is-"),
    ]
    assert events.one("exit")["comm"] == "a-name-that-is-"


def test_threads_are_shown_only_on_request(proctap, lifecycle):
    plain = proctap.record("--", lifecycle, "thread-rename")
    boss = plain.one("comm")
    assert (boss["tid"], boss["old_comm"], boss["comm"]) == (boss["pid"], "lifecycle", "boss")
    assert not plain.of("thread_start") + plain.of("thread_exit")

    events = proctap.record("--threads", "--", lifecycle, "thread-rename")
    thread = events.one("thread_start")
    assert [(e["tid"], e["comm"]) for e in events.of("comm")] == [
        (thread["tid"], "worker"),
        (thread["pid"], "boss"),
    ]
    assert events.one("thread_exit", tid=thread["tid"])["comm"] == "worker"


def test_a_reused_pid_has_a_new_proc_id(proctap, lifecycle, pid_namespace):
    events = proctap.record("--", lifecycle, "same-pid-twice", inside=pid_namespace)
    first, second = events.of("fork", comm="lifecycle")
    assert first["pid"] == second["pid"] and first["proc_id"] != second["proc_id"]
    assert events.of("exit", pid=first["pid"]).values("proc_id") == [
        first["proc_id"],
        second["proc_id"],
    ]


def test_a_stranger_with_a_dead_targets_pid_is_no_target(
    proctap, programs, children, marker, lifecycle, pid_namespace
):
    short, long = (programs.start(marker, inside=pid_namespace) for _ in range(2))
    pid = short.ns_pid
    trace = proctap.trace("-p", f"{pid},{long.ns_pid}", "-m", "test:*", inside=pid_namespace)
    short.finish()
    stranger = children.start(lifecycle, "with-pid", pid, marker, "tick 5", inside=pid_namespace)
    assert stranger.wait() == 0
    long.finish()
    events = trace.end()
    assert kinds(events, pid=pid) == ["exit"]
    assert not events.of("marker")
