"""--exe for a file that is not the process's executable: a script that is run through a symlink,
and a program that is given to the dynamic loader."""

import os
from pathlib import Path

import pytest

from harness import wait_until

TICK = ["-m", "test:tick(n:int)"]
LOADER = {"x86_64": "/lib64/ld-linux-x86-64.so.2",
          "aarch64": "/lib/ld-linux-aarch64.so.1"}[os.uname().machine]


def write_script(path, interpreter="/bin/sh"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!{interpreter}\necho ready\nread -r line\n")
    path.chmod(0o755)
    return path


def link(path, to):
    path.parent.mkdir(exist_ok=True)
    path.symlink_to(to)
    return path


def pids(processes):
    return sorted(each.pid for each in processes)


@pytest.fixture
def script(workdir, unique_name):
    return write_script(workdir / "real" / unique_name)


@pytest.mark.parametrize(
    "spelling", [pytest.param("path", marks=pytest.mark.kernel), "name", "glob"])
def test_a_script_through_symlinks(proctap, programs, workdir, script, spelling):
    ways = [link(workdir / "bin/alias", f"../real/{script.name}"), "./alias",
            link(workdir / "chain", workdir / "bin/alias"),
            link(workdir / "current", "real") / script.name]
    other = link(workdir / "bin/other", write_script(workdir / "elsewhere/other"))

    def start_all():
        programs.start(other, script)
        return [programs.start(way, cwd=workdir / "bin") for way in ways]

    running = start_all()
    selector = {"path": script, "name": script.name, "glob": script.parent / "t*"}[spelling]
    trace = proctap.trace("--exe", selector)
    later = start_all()
    events = trace.stop()
    assert sorted(events.of("present").values("pid")) == pids(running)
    assert sorted(events.of("exec").values("pid")) == pids(later)


@pytest.mark.kernel
@pytest.mark.parametrize("interpreter", ["/bin/sh", "/usr/bin/env sh"])
def test_a_brief_script_through_a_new_symlink_is_never_missed(
        proctap, children, workdir, script, interpreter):
    write_script(script, interpreter)
    trace = proctap.trace("--exe", script)
    trace.freeze()
    run = children.start(link(workdir / "new", script))
    run.finish()
    trace.thaw()
    assert trace.stop().of("exit").values("pid") == [run.pid]


def test_a_script_is_not_taken_for_the_program_that_execs_it(proctap, target, marker, script):
    trace = proctap.trace("--exe", marker)
    assert target.ask(f"exec {script}") == "ready"
    assert trace.stop().of(pid=target.pid).values("type") == ["present", "untracked"]


def test_a_script_is_excluded_through_a_symlink(proctap, programs, workdir):
    shell = programs.copy(Path("/bin/sh").resolve(), "shell")
    noisy, quiet = (write_script(workdir / name, shell) for name in ("noisy", "quiet"))
    alias = link(workdir / "alias", noisy)
    wanted = [programs.start(quiet), programs.start(alias)][:1]
    trace = proctap.trace("--exe", shell, "--exclude-exe", noisy)
    wanted += [programs.start(quiet), programs.start(alias)][:1]
    assert sorted(trace.stop().of(where=lambda e: "pid" in e).values("pid")) == pids(wanted)


@pytest.mark.parametrize("spelling", [pytest.param("path", marks=pytest.mark.kernel), "name"])
def test_a_program_that_is_given_to_the_loader(proctap, programs, marker, spelling):
    copy, other = programs.copy(LOADER, "interpreter"), programs.copy(marker, "other")
    ways = [[LOADER, marker], [copy, f"./{marker.name}"],
            [LOADER, "--inhibit-cache", "--library-path", other, "--argv0", "x", marker]]

    def start_all():
        programs.start(LOADER, "--library-path", marker, other).ask("tick 1")
        return [programs.start(*way, cwd=marker.parent) for way in ways]

    running = start_all()
    trace = proctap.trace("--exe", marker if spelling == "path" else marker.name, *TICK)
    later = start_all()
    for each in running + later:
        each.ask("tick 1")
    events = trace.stop()
    assert sorted(events.of("present").values("pid")) == pids(running)
    assert sorted(events.of("exec").values("pid")) == pids(later)
    assert sorted(events.of("marker").values("pid")) == pids(running + later)


def test_a_symlink_that_is_given_to_the_loader(proctap, programs, marker, workdir):
    alias = link(workdir / "bin/alias", marker)
    running = programs.start(LOADER, alias)
    trace = proctap.trace("--exe", marker)
    assert trace.events.of("present").values("pid") == [running.pid]
    later = programs.start(LOADER, alias)
    wait_until(lambda: trace.events.of("present", pid=later.pid), "the later one")


def test_a_program_that_only_names_the_file_is_no_loader(proctap, programs, children, marker):
    static = programs.build("waits.c", "-static-pie", text="""
        #include <stdio.h>
        int main(void) { puts("ready"); fflush(stdout); getchar(); }""")
    programs.start(static, marker)
    trace = proctap.trace("--exe", marker)
    programs.start(static, marker)
    children.start(LOADER, "--verify", marker).wait()
    assert not trace.stop().of(where=lambda e: "pid" in e)
