"""What following fork, exec and exit costs."""

from functools import partial

import tracers
from figures import Figure, at_most, duration
from footprint import bpf_objects
from workbench import Process, Sample, Workbench, check, running

SPAWNS = 2000
TRACEPOINTS = ("sched_process_fork", "sched_process_exec", "sched_process_exit", "task_rename",
               "signal_generate")


def storm(bench: Workbench) -> list[Figure]:
    """BPF time for a fork, an exec and an exit, and a spawn storm beside strace -f"""
    program, spawns = bench.build("spawns.c", "-static"), bench.count(SPAWNS)

    def check_lines(tracer: tracers.Proctap, expected: int) -> None:
        tracer.stop()
        for kind in "fork", "exec", "exit":
            check(tracer.written(kind) == expected, f"expected {expected} {kind} lines")

    def bpf_time(owner: Process, busy: Process) -> Sample:
        """The kernel's own count. It includes what else forks on the machine meanwhile."""
        ids = {info["prog_id"] for info in bpf_objects(owner.pid) if "prog_id" in info}
        with running(bench.build("run_time.c", "-lbpf"), *ids) as clock:
            busy.work(spawns)
            nanoseconds, runs = map(int, clock.ask("").split())
        check(runs >= 3 * spawns, f"the kernel counted only {runs} runs")
        return {"time": nanoseconds / 1e9 / spawns}

    def in_proctap(is_target: bool) -> Sample:
        with running(program) as busy, running(program) as quiet:
            with tracers.proctap(bench, "-f", "-p", (busy if is_target else quiet).pid) as tracer:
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

    results = bench.medians({"target": partial(in_proctap, True),
                             "other": partial(in_proctap, False), "floor": in_floor,
                             "untraced": untraced, "proctap": on_proctap, "strace": on_strace})
    times = {way: result["time"] for way, result in results.items()}
    base = times["untraced"]
    return [
        at_most("BPF time for one fork + exec + exit of a target", times["target"] * 1e6, 5, " µs"),
        at_most("the same, of another process", times["other"] * 1e6, 0.5, " µs",
                f"empty programs: {duration(times['floor'])}"),
        Figure(f"a storm of {spawns:,} spawns, beside `strace -f`",
               f"**{times['proctap'] / base:.2f}× the untraced time**, and strace "
               f"{times['strace'] / base:.2f}× ({duration(base)} a spawn untraced)"),
    ]
