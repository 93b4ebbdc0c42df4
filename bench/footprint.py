"""The tracer's memory, and its CPU at rest."""

import os
import re
import time
from functools import partial
from pathlib import Path

import tracers
from figures import Figure, at_most, mib, no_target
from hits import HITS, SIGNATURES
from tracers import RING_MAP_TYPE, bpf_objects
from workbench import Sample, Word, Workbench, check, cpu_seconds, running

IDLE_SECONDS = 2
POSSIBLE_CPUS = "/sys/devices/system/cpu/possible"


def memory(pid: int) -> Sample:
    """Resident pages, shared libraries included, and the kernel's for maps, programs and perf's
    buffers. Neither includes the ring."""
    mappings = re.findall(r"^[0-9a-f]+-[0-9a-f]+ ([^\n]*)\nSize: +(\d+) kB.*?^Rss: +(\d+) kB",
                          Path(f"/proc/{pid}/smaps").read_text(), re.MULTILINE | re.DOTALL)
    user = sum(int(resident) * 1024 for name, _, resident in mappings
               if "bpf-map" not in name and "perf_event" not in name)
    kernel = sum({(info.get("map_id"), info.get("prog_id")): int(info["memlock"])
                  for info in bpf_objects(pid)
                  if "memlock" in info and info.get("map_type") != RING_MAP_TYPE}.values())
    kernel += sum(int(size) * 1024 for name, size, _ in mappings if "perf_event" in name)
    check(user > 0 and kernel > 0, "cannot read proctap's memory")
    return {"user": user, "kernel": kernel, "memory": user + kernel}


def _told_of_one_cpu(bench: Workbench) -> list[Word]:
    """Runs a command in a mount namespace of its own, where the machine seems to have one CPU."""
    file = bench.folder / "possible"
    file.write_text("0\n")
    return ["unshare", "--mount", "sh", "-c", f'mount --bind "$0" {POSSIBLE_CPUS} && exec "$@"',
            file]


def idle(bench: Workbench) -> list[Figure]:
    """memory and CPU at rest, after a burst of hits"""
    hits, cpus = bench.count(HITS // 3), os.sysconf("SC_NPROCESSORS_CONF")
    check(cpus > 1, "a CPU's share of the memory takes two CPUs to measure")

    def measure(seconds: float, *via: Word) -> Sample:
        with running(bench.build("hits.c"), "strings", 1) as target:
            # With -f it watches every CPU for the libraries that are loaded.
            with tracers.proctap(bench, "-f", "-p", target.pid, "-m", SIGNATURES["strings"],
                                 via=via) as tracer:
                pid = tracer.process.pid
                target.work(hits)
                tracer.process.wait_until(lambda: tracer.written("marker") == hits,
                                          "it wrote every hit")
                began, cpu = time.perf_counter(), cpu_seconds(pid)
                time.sleep(seconds)
                share = (cpu_seconds(pid) - cpu) / (time.perf_counter() - began)
                sample = {"share": share, **memory(pid)}
                tracer.stop()
                return sample

    results = bench.medians({"all": partial(measure, IDLE_SECONDS * min(bench.scale, 1)),
                             "one": partial(measure, 0, *_told_of_one_cpu(bench))})
    every = results["all"]
    # Only the kernel's part: what is resident varies between runs by more than a CPU adds to it.
    each = (every["kernel"] - results["one"]["kernel"]) / (cpus - 1)
    kernel = every["kernel"] - each * cpus
    return [
        at_most(f"memory beside the ring, after {hits:,} hits: the base",
                (every["user"] + kernel) / 2**20, 12, " MiB",
                f"{mib(every['user'])} resident, {mib(kernel)} in the kernel"),
        no_target("the same: for each CPU", each / 2**20, " MiB"),
        at_most("CPU when idle", every["share"] * 100, 0.2, " % of a core"),
    ]
