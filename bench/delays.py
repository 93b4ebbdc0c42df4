"""How long a new file runs unarmed, and how long an event takes to be written."""

import shutil
import statistics
import time

import tracers
from figures import Figure, at_most, duration
from hits import SIGNATURES
from workbench import Workbench, check, running

FILES = 100
LONE_HITS = 50


def first_sight(bench: Workbench) -> list[Figure]:
    """`late_ns` of executables that only a glob selects"""
    pattern, files = bench.folder / "late-*/hits", bench.count(FILES)
    with tracers.proctap(bench, "--exe", pattern, "-m", SIGNATURES["strings"]) as tracer:
        for number in range(1, files + 1):
            folder = bench.folder / f"late-{number}"
            folder.mkdir()
            with running(shutil.copy(bench.build("hits.c"), folder / "hits"), "strings", 1):
                tracer.process.wait_until(lambda: tracer.written("attach") == number, "it armed")
        tracer.stop()
        gaps = [event["late_ns"] / 1e9 for event in tracer.events("attach")]
    check(len(gaps) == files, "a file was not armed")
    return [at_most(f"a file's first sight until it is armed, the worst of {files}",
                    max(gaps) * 1e3, 10, " ms", f"median {duration(statistics.median(gaps))}")]


def lone_hit(bench: Workbench) -> list[Figure]:
    """from a hit in an idle stream to its line"""
    delays = []
    with running(bench.build("hits.c"), "strings", 1) as target:
        with tracers.proctap(bench, "-p", target.pid, "-m", SIGNATURES["strings"]) as tracer:
            # A hit just after a drain waits longest. One after a silence must wake the tracer.
            for number in range(1, bench.count(LONE_HITS) + 1):
                if number % 5 == 0:
                    time.sleep(0.15)
                began = time.perf_counter()
                target.work(1)
                tracer.process.wait_until(lambda: tracer.written("marker") == number, "it wrote")
                delays.append(time.perf_counter() - began)
            tracer.stop()
    return [at_most(f"a lone hit until its line is in the file, the worst of {len(delays)}",
                    max(delays) * 1e3, 50, " ms", f"median {duration(statistics.median(delays))}")]
