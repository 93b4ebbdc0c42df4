"""Markers follow a process into the files that it runs and loads, and through upgrades."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import process_status, wait_until

TICK = ["-m", "test:tick(n:int)"]
PLUGIN = ["-m", "plugin:loaded(version:int)", "-m", "plugin:fire(version:int)"]


@pytest.fixture
def plugin(programs):
    return programs.library("plugin.c")


@pytest.fixture
def linked(programs, plugin, unique_name):
    """marker.c, linked with the plugin."""
    return programs.build("marker.c", "-Wl,--no-as-needed", name=unique_name, libraries=[plugin])


@pytest.fixture
def memfd(plugin):
    descriptor = os.memfd_create("plugin")
    os.write(descriptor, plugin.read_bytes())
    yield descriptor
    os.close(descriptor)


@pytest.mark.parametrize("known", ["by path", "by glob", "by --binary", "from a target"])
def test_100_runs_of_a_known_file_give_100_first_statements(
    proctap, programs, children, marker, known
):
    if known == "from a target":
        programs.start(marker)
    selectors = {
        "by path": [marker],
        "by glob": [marker.parent / "t*"],
        "by --binary": [marker.name, "--binary", marker],
        "from a target": [marker.name],
    }[known]
    trace = proctap.trace("--exe", *selectors, "-m", "test:first")
    assert children.start("sh", "-c", f"for i in $(seq 100); do {marker} exit; done").wait() == 0
    events = trace.stop()
    assert len(events.of("marker")) == 100
    assert events.of("marker").values("proc_id") == events.of("exec").values("proc_id")
    assert "late_ns" not in events.one("attach")


@pytest.mark.kernel
def test_a_first_sight_is_late_and_the_next_run_is_not(proctap, programs, marker):
    trace = proctap.trace("--exe", marker.name, "-m", "test:first", *TICK)
    first = programs.start(marker)
    attach = trace.wait_for("attach")
    first.ask("tick 1")
    first.finish()
    second = programs.start(marker)
    events = trace.stop()
    assert 0 < attach["late_ns"] < attach["boot_ns"] - events.one("ready")["boot_ns"]
    assert events.of("marker", name="tick").values("pid") == [first.pid]
    assert events.of("marker", name="first", pid=second.pid)


def test_a_program_too_brief_to_catch_is_armed_for_its_next_run(proctap, children, marker):
    trace = proctap.trace("--exe", marker.name, "-m", "test:first")
    trace.freeze()
    children.start(marker, "exit 0").wait()
    trace.thaw()
    assert trace.wait_for("attach")["late_ns"] > 0
    again = children.start(marker, "exit 0")
    again.wait()
    assert trace.stop().of("marker").values("pid") == [again.pid]


@pytest.mark.parametrize("selector", ["-p", "--exe"])
def test_a_linked_library_of_a_running_process(proctap, programs, linked, plugin, selector):
    process = programs.start(linked)
    trace = proctap.trace(selector, process.pid if selector == "-p" else linked, *PLUGIN)
    process.ask(f"dlopen {plugin}")
    events = trace.stop()
    assert events.of("marker").values("name") == ["fire"]
    assert "late_ns" not in events.one("attach", file=str(plugin))


@pytest.mark.parametrize("selector", ["-p", "--exe"])
@pytest.mark.parametrize("source", [pytest.param("file", marks=pytest.mark.kernel), "memfd"])
def test_a_library_that_is_opened_later(proctap, programs, marker, plugin, memfd, selector, source):
    process = programs.start(marker, pass_fds=[memfd])
    load = f"dlopen {plugin}" if source == "file" else f"dlopen /proc/self/fd/{memfd}"
    trace = proctap.trace(selector, process.pid if selector == "-p" else marker, "--wait", *PLUGIN)
    process.ask(load)
    attach = trace.wait_for("attach")
    process.ask(load)
    events = trace.stop()
    assert attach["late_ns"] > 0 and "plugin" in attach["file"]
    assert events.of("marker", lambda e: e["boot_ns"] > attach["boot_ns"])[-1]["name"] == "fire"
    assert events.summary["unmatched"] == []


@pytest.mark.parametrize("selector", ["-p", "--exe"])
def test_binary_arms_a_library_before_its_constructor(proctap, target, marker, plugin, selector):
    chosen = target.pid if selector == "-p" else marker
    trace = proctap.trace(selector, chosen, "--binary", plugin, *PLUGIN)
    target.ask(f"dlopen {plugin}")
    assert trace.stop().of("marker").values("name") == ["loaded", "fire"]


def test_a_library_that_only_a_bystander_loads_is_left_alone(
    proctap, programs, marker, target, plugin
):
    own = programs.copy(plugin, "libown.so")
    trace = proctap.trace("--exe", marker, *PLUGIN)
    programs.start(programs.copy(marker, "other")).ask(f"dlopen {plugin}")
    target.ask(f"dlopen {own}")
    trace.wait_for("attach")
    assert trace.stop().of("attach").values("file") == [str(own)]


@pytest.mark.kernel
def test_a_command_loses_nothing_in_a_linked_library(proctap, linked):
    events = proctap.record(*PLUGIN, "--", "sh", "-c", f"{linked} exit; {linked} exit")
    assert events.of("marker").values("name") == ["loaded", "loaded"]
    assert "late_ns" not in events.one("attach")


@pytest.mark.parametrize("follow", [[], ["--no-follow"]], ids=["follow", "no-follow"])
@pytest.mark.parametrize("source", [pytest.param("file", marks=pytest.mark.kernel), "memfd"])
def test_a_command_loses_nothing_in_dlopen(proctap, marker, plugin, memfd, source, follow):
    path = plugin if source == "file" else f"/proc/self/fd/{memfd}"
    events = proctap.record(*PLUGIN, *follow, "--", marker, f"dlopen {path}", pass_fds=[memfd])
    assert events.of("marker").values("name") == ["loaded", "fire"]
    assert "late_ns" not in events.one("attach")


def test_a_glob_goes_on_to_match_in_a_commands_plugins(proctap, programs, marker, plugin):
    second = programs.library("plugin.c", "-DVERSION=2", name="libsecond.so")
    events = proctap.record("-m", "plugin:*", "--", marker, f"dlopen {plugin}", f"dlopen {second}")
    assert events.of("marker").values("args.arg1") == [1, 1, 2, 2]


def upgrade(programs, path):
    """Puts another build in its place, as a package manager does."""
    programs.build("marker.c", "-O0", name="staged").rename(path)


@pytest.mark.parametrize("by", [pytest.param("path", marks=pytest.mark.kernel), "name"])
def test_old_and_new_processes_are_traced_across_an_upgrade(proctap, programs, marker, target, by):
    trace = proctap.trace("--exe", marker if by == "path" else marker.name, *TICK)
    upgrade(programs, marker)
    new = programs.start(marker)
    trace.wait_for("attach", nth=2)
    target.ask("tick 1")
    new.ask("tick 2")
    target.finish()
    released = trace.wait_for("detach")
    new.ask("tick 1")
    events = trace.stop()
    assert events.of("marker").values("pid") == [target.pid] + [new.pid] * 3
    old_id, new_id = events.of("attach").values("build_id")
    assert released["build_id"] == old_id != new_id


def test_an_upgrade_of_a_named_file_is_armed_before_it_runs(proctap, programs, children, marker):
    trace = proctap.trace("--exe", marker, "-m", "test:first")
    upgrade(programs, marker)
    assert "late_ns" not in trace.wait_for("attach", nth=2)
    children.start(marker, "exit 0").wait()
    assert len(trace.stop().of("marker")) == 1


def test_a_process_from_before_an_upgrade_matches_its_path(proctap, programs, marker, target):
    upgrade(programs, marker)
    trace = proctap.trace("--exe", marker, *TICK)
    new = programs.start(marker)
    for each in (target, new):
        each.ask("tick 1")
    assert trace.stop().of("marker").values("pid") == [target.pid, new.pid]


@pytest.mark.kernel
def test_a_file_that_is_overwritten_in_place_runs_unharmed(proctap, programs, marker):
    """The inode stays, so the old sites would be breakpoints in the middle of other code."""
    trace = proctap.trace("--exe", marker, *TICK)
    shutil.copyfile(programs.build("marker.c", "-O0", name="staged"), marker)
    new = programs.start(marker)
    trace.wait_for("attach", nth=2)
    new.ask("tick 3")
    assert new.finish() == 0
    events = trace.stop()
    assert events.of("marker").values("args.n") == [0, 1, 2]
    assert events.of("detach")[0]["build_id"] == events.of("attach")[0]["build_id"]


@pytest.mark.parametrize("selector", ["-p", "--exe"])
@pytest.mark.parametrize("change", ["touch {0}", "chmod g+w {0}", "mv {0} {0}.old", ": >> {0}"])
def test_a_library_in_use_stays_traced_through_a_harmless_change(
    proctap, programs, children, linked, plugin, change, selector
):
    process = programs.start(linked)
    trace = proctap.trace(selector, process.pid if selector == "-p" else linked, *PLUGIN)
    assert children.start("sh", "-c", change.format(plugin)).wait() == 0
    if change.startswith("touch"):  # it does not wait for the file to be disarmed
        trace.wait_for("attach", file=str(plugin), nth=2)
    load = f"dlopen {plugin.name}"
    wait_until(lambda: process.ask(load) and trace.events.of("marker"), "a hit")
    since = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    process.ask(load)
    trace.stop().one("marker", lambda e: e["boot_ns"] > since)


@pytest.mark.kernel
def test_deleted_files_are_traced_by_pid(proctap, programs, linked, plugin):
    process = programs.start(linked)
    linked.unlink()
    plugin.unlink()
    trace = proctap.trace("-p", process.pid, *TICK, *PLUGIN)
    process.ask("tick 1")
    process.ask(f"dlopen {plugin.name}")
    assert trace.stop().of("marker").values("name") == ["tick", "fire"]


def test_a_hard_link_is_the_same_file(proctap, programs, marker, target):
    os.link(marker, f"{marker}2")
    twin = programs.start(f"{marker}2")
    trace = proctap.trace("--exe", f"{marker.name}*", *TICK)
    for each in (target, twin):
        each.ask("tick 1")
    events = trace.stop()
    assert events.of("marker").values("pid") == [target.pid, twin.pid]
    assert len(events.of("attach")) == 1


def open_files(pid):
    links = []
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        try:
            links.append(os.readlink(descriptor))
        except FileNotFoundError:
            pass
    return links


def test_only_files_that_are_neither_used_nor_named_are_released(proctap, programs, marker):
    def start(file):
        process = programs.start(marker)
        process.ask(f"exec {file}")
        return process

    used, unused, named = (programs.copy(marker, name) for name in ("used", "unused", "named"))
    trace = proctap.trace("--exe", marker.name, "-f", "--binary", named, *TICK)
    keeps, *leave = map(start, (used, used, named, unused))
    trace.wait_for("attach", file=str(unused))
    for each in leave:
        each.finish()
    trace.wait_for("detach", file=str(unused))
    wait_until(lambda: str(unused) not in open_files(trace.pid), "the file to be closed")
    assert trace.events.of("detach").values("file") == [str(unused)]

    returning = [keeps, start(named), start(unused)]
    trace.wait_for("attach", file=str(unused), nth=2)
    for each in returning:
        each.ask("tick 1")
    assert trace.stop().of("marker").values("pid") == [each.pid for each in returning]


def test_a_forked_child_keeps_its_parents_library_armed(proctap, programs, marker, plugin):
    program = programs.build(
        "daemon.c",
        libraries=[plugin],
        text="""
        #include <stdio.h>
        #include <unistd.h>
        void fire(void);
        int main(void) {
          dprintf(1, "ready\\n");
          if (getchar() && fork() == 0 && getchar()) fire();
        }""",
    )
    daemon, witness = programs.start(program), programs.start(marker)
    trace = proctap.trace("-p", f"{daemon.pid},{witness.pid}", "-f", *PLUGIN, *TICK)
    daemon.send("")
    daemon.wait()
    witness.finish()
    trace.wait_for("detach", file=str(marker))  # so the library has had as long to be released
    daemon.send("")
    assert trace.end().of("marker").values("name") == ["fire"]


@pytest.mark.host_only
def test_200_workers_cost_no_more_descriptors_than_one(proctap, programs, marker, target):
    def descriptors_once_all_have_ticked(trace, workers):
        for each in workers:
            each.ask("tick 1")
        trace.wait_for("marker", pid=workers[-1].pid)
        # The least of several looks, since one may catch a file of /proc being read.
        return min(len(open_files(trace.pid)) for _ in range(20))

    trace = proctap.trace("--exe", marker, *TICK)
    for_one = descriptors_once_all_have_ticked(trace, [target])
    workers = [programs.start(marker) for _ in range(199)]
    assert descriptors_once_all_have_ticked(trace, workers) <= for_one
    assert len(set(trace.stop().of("marker").values("pid"))) == 200
    started_later = proctap.trace("--exe", marker, *TICK)
    assert descriptors_once_all_have_ticked(started_later, workers) <= for_one


@pytest.fixture
def leaderless(programs, unique_name):
    """At its first line of input it does as its argument says. Then it ticks at each."""
    return programs.build(
        "leaderless.c",
        name=unique_name,
        text="""
        #include <pthread.h>
        #include <stdio.h>
        #include <unistd.h>
        #include "markers.h"
        SEMAPHORE(test, tick);
        static void* work(void* path) {
          if (path) execl(path, path, NULL);
          for (puts("ready"); getchar() != EOF; puts("0")) FIRE(test, tick, 0);
          _exit(0);
        }
        int main(int argc, char** argv) {
          setlinebuf(stdout);
          if (argc == 1) work(NULL);
          puts("ready");
          getchar();
          pthread_t thread;
          pthread_create(&thread, NULL, work, argv[1][0] == 't' ? argv[0] : NULL);
          if (argv[1][0] == 't') pause();
          pthread_exit(NULL);
        }""",
    )


@pytest.mark.kernel
@pytest.mark.parametrize("links", ["auto", "perf"])
@pytest.mark.parametrize("event", ["leader-exit", "thread-exec"])
def test_a_link_to_one_process_outlives_its_leader(proctap, programs, leaderless, event, links):
    process = programs.start(leaderless, event)
    trace = proctap.trace("-p", process.pid, *TICK, "--link-type", links)
    assert process.ask("") == "ready"
    wait_until(lambda: process.ask("") and trace.events.of("marker"), "a hit")
    process.finish()
    assert trace.end().one("exit")["exit_code"] == 0


@pytest.mark.parametrize("selector", [pytest.param("-p", marks=pytest.mark.kernel), "--exe"])
def test_a_process_whose_leader_ended_before_the_trace(
    proctap, programs, leaderless, unique_name, selector
):
    process = programs.start(leaderless, "leader-exit")
    process.ask("")
    wait_until(lambda: process_status(process.pid)["State"][0] == "Z", "the leader to end")
    trace = proctap.trace(selector, process.pid if selector == "-p" else unique_name, *TICK)
    process.ask("")
    process.finish()
    events = trace.end() if selector == "-p" else trace.stop()
    told = [kind for kind in events.of(pid=process.pid).values("type") if "tach" not in kind]
    assert told == ["present", "marker", "exit"]


@pytest.mark.kernel
def test_two_traces_of_one_file_do_not_disturb_each_other(proctap, target, marker):
    first, second = proctap.trace("--exe", marker, *TICK), proctap.trace("-p", target.pid, *TICK)
    target.ask("tick 2")
    assert first.stop().of("marker").values("args.n") == [0, 1]
    target.ask("tick 1")
    assert second.stop().of("marker").values("args.n") == [0, 1, 0]
    assert target.ask("semaphore") == "0"


def test_a_pid_that_execs_and_ends_before_it_is_armed_is_no_silent_gap(
    proctap, programs, marker, target
):
    other = programs.copy(marker, "other")
    trace = proctap.trace("-p", target.pid, "-m", "test:first")
    trace.freeze()
    target.send(f"exec {other} exit")
    target.wait()
    trace.thaw()
    assert not trace.end().of("marker")
    assert str(other) in trace.stderr


@pytest.mark.kernel
def test_a_pid_that_execs_its_own_file_again_loses_nothing(proctap, marker, target):
    trace = proctap.trace("-p", target.pid, "-m", "test:first", *TICK)
    trace.freeze()
    target.ask(f"exec {marker}")
    target.ask("tick 1")
    trace.thaw()
    assert trace.stop().of("marker").values("name") == ["first", "tick"]


def test_a_library_is_found_though_a_flood_of_mappings_hid_it(proctap, programs, target, plugin):
    flood = programs.build(
        "flood.c",
        text="""
        #include <fcntl.h>
        #include <sys/mman.h>
        int main(int argc, char** argv) {
          int file = open(argv[argc - 1], O_RDONLY);
          for (int i = 0; i < 5000; i++) munmap(mmap(0, 1, PROT_EXEC, MAP_PRIVATE, file, 0), 1);
        }""",
    )
    cpu = {min(os.sched_getaffinity(0))}
    os.sched_setaffinity(target.pid, cpu)
    trace = proctap.trace("-p", target.pid, "--wait", *PLUGIN)
    trace.freeze()
    subprocess.run([flood], check=True, preexec_fn=lambda: os.sched_setaffinity(0, cpu))
    target.ask(f"dlopen {plugin}")
    trace.thaw()
    assert trace.wait_for("attach", file=str(plugin))["late_ns"] > 0
