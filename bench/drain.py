"""How fast the tracer turns records into lines when it never has to wait for one."""

import os
import signal
import time
from functools import partial

import tracers
from figures import Figure, at_least
from hits import SIGNATURES
from workbench import Sample, Workbench, check, cpu_seconds, running

BATCH = 50_000  # hits that fill under half of the default ring, so that none is lost
BATCHES = 20


def from_full_ring(bench: Workbench, marker: str) -> Sample:
    """The tracer is stopped while a batch is fired, and the target idle while that is written."""
    batch = bench.count(BATCH)
    with running(bench.build("hits.c"), marker, 1) as target:
        with tracers.proctap(bench, "-p", target.pid, "-m", SIGNATURES[marker]) as tracer:
            pid = tracer.process.pid
            with tracer.path.open("rb") as file:
                def has_last_hit(before: int) -> bool:
                    file.seek(max(before, tracer.path.stat().st_size - 4096))
                    return b":%d}}\n" % (batch - 1) in file.read()

                began, waited = cpu_seconds(pid), 0.0
                for _ in range(BATCHES):
                    os.kill(pid, signal.SIGSTOP)
                    os.waitid(os.P_PID, pid, os.WSTOPPED)
                    before = tracer.path.stat().st_size
                    target.work(batch)
                    resumed = time.perf_counter()
                    os.kill(pid, signal.SIGCONT)
                    tracer.process.wait_until(partial(has_last_hit, before), "it wrote a batch")
                    waited += time.perf_counter() - resumed
                cpu = cpu_seconds(pid) - began
            tracer.stop()
            hits = batch * BATCHES
            check(tracer.lost_of(hits) == 0, "hits were lost, which makes them look cheap")
            return {"cpu": cpu / hits, "wall": waited / hits,
                    "bytes": tracer.path.stat().st_size / hits}


def full_ring(bench: Workbench) -> list[Figure]:
    """events that the tracer writes in a second of its CPU, fed from a full ring"""
    kinds = {"strings": "three strings and an integer", "integers": "four integers"}
    results = bench.medians({marker: partial(from_full_ring, bench, marker) for marker in kinds})
    return [at_least(f"draining a full ring to a file of JSON: {kinds[marker]}",
                     1e-6 / result["cpu"], 4, " million a second of CPU",
                     f"{1e-6 / result['wall']:.1f} million a second by the clock; "
                     f"{result['bytes']:.0f} bytes a line")
            for marker, result in results.items()]
