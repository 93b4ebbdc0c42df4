"""What following fork, exec and exit costs."""

import dataclasses
from functools import partial
from typing import Callable

import tracers
from figures import Figure, at_most, no_target, versus
from hits import CLOSE_RACE
from workbench import Process, Sample, Workbench, check, running

SPAWNS = 1000
TRACEPOINTS = ("sched_process_fork", "sched_process_exec", "sched_process_exit", "task_rename")
WHOSE = {"a target": True, "another process": False}


def storm(bench: Workbench) -> list[Figure]:
    """BPF time for a fork, an exec and an exit, and a spawn storm beside strace -f"""
    program, spawns = bench.build("spawns.c", "-static"), bench.count(SPAWNS)

    def check_lines(tracer: tracers.Proctap, expected: int) -> None:
        tracer.stop()
        for kind in "fork", "exec", "exit":
            check(tracer.written(kind) == expected, f"expected {expected} {kind} lines")

    def bpf_time(owner: Process, busy: Process) -> Sample:
        """The kernel's own count. It includes what else forks on the machine meanwhile."""
        ids = {info["prog_id"] for info in tracers.bpf_objects(owner.pid) if "prog_id" in info}
        with running(bench.build("run_time.c", "-lbpf"), *ids) as clock:
            busy.work(spawns)
            nanoseconds, runs = map(int, clock.ask("").split())
        check(runs >= 3 * spawns, f"the kernel counted only {runs} runs")
        return {"time": nanoseconds / 1e9 / spawns}

    def in_proctap(build: Workbench, is_target: bool) -> Sample:
        with running(program) as busy, running(program) as quiet:
            with tracers.proctap(build, "-f", "-p", (busy if is_target else quiet).pid) as tracer:
                sample = bpf_time(tracer.process, busy)
                check_lines(tracer, spawns if is_target else 0)
                return sample

    def in_floor() -> Sample:
        with running(program) as busy:
            with running(bench.build("tracepoint_floor.c", "-lbpf"), *TRACEPOINTS) as floor:
                return bpf_time(floor, busy)

    def untraced() -> Sample:
        with running(program) as busy:
            return {"time": busy.work(spawns) / spawns}

    def on_proctap() -> Sample:
        with running(program) as busy, tracers.proctap(bench, "-f", "-p", busy.pid) as tracer:
            seconds = busy.work(spawns)
            check_lines(tracer, spawns)
            return {"time": seconds / spawns}

    def on_strace() -> Sample:
        """At its cheapest: a seccomp filter spares it the other system calls."""
        log = bench.folder / "strace.log"
        with running("strace", "-f", "--seccomp-bpf", "-e", "trace=process", "-ttt", "-s", 1024,
                     "-o", log, program) as busy:
            seconds = busy.work(spawns)
        check(log.read_text().count("execve(") == spawns + 1, "strace missed an exec")
        return {"time": seconds / spawns}

    ways: dict[str, Callable[[], Sample]] = {"floor": in_floor}
    for whose, is_target in WHOSE.items():
        ways[whose] = partial(in_proctap, bench, is_target)
        if bench.earlier:
            ways[f"{whose} earlier"] = partial(
                in_proctap, dataclasses.replace(bench, proctap=bench.earlier), is_target)
    results = bench.medians(ways, CLOSE_RACE * bench.rounds) | bench.medians(
        {"untraced": untraced, "proctap": on_proctap, "`strace -f`": on_strace})
    times = {way: result["time"] for way, result in results.items()}

    def ratio(way: str, base: str, unit: str) -> tuple[float, str, str]:
        return times[way] / times[base], unit, versus(times[way], times[base])

    figures = []
    for whose, is_target in WHOSE.items():
        work = f"BPF time for the fork, exec and exit of {whose}"
        value, unit, detail = ratio(whose, "floor", "× four empty programs")
        figures.append(no_target(work, value, unit, detail) if is_target
                       else at_most(work, value, 1.4, unit, detail))
        if bench.earlier:
            value, unit, detail = ratio(whose, f"{whose} earlier", "× the earlier build's")
            figures.append(at_most("the same", value, 1, unit, detail))
    return figures + [no_target(f"a spawn in a storm of them, under {way}",
                                *ratio(way, "untraced", "× the untraced time"))
                      for way in ("proctap", "`strace -f`")]
