"""A real beam.smp: what tracing adds to its work, and how fast it is armed and let go."""

import contextlib
import shutil
import time
from functools import partial
from pathlib import Path

import tracers
from figures import Figure, at_most, duration, no_target, versus
from workbench import PROGRAMS, REPO, Process, Sample, Workbench, check, output_of, running

ROUND_TRIPS = 10_000
LONG_NOP = bytes.fromhex("662e0f1f840000000000")
DRIVERS = "erlang:driver__"
DRIVER_FORMATS = {
    DRIVERS + name: formats for formats, names in {
        "sddd": "init",
        "s": "finish stop_select",
        "sss": "start stop flush ready_input ready_output timeout ready_async process_exit",
        "sssd": "output outputv",
        "sssdd": "control call",
    }.items() for name in names.split()
}


def beam(bench: Workbench, long_nops: bool = False) -> Path:
    """A private copy, so that no other VM is slowed. Without `long_nops` a hit is a trap, as with
    plain <sys/sdt.h>: each 10-byte nop is changed to a form that the kernel makes no call of."""
    folder = bench.folder / ("long-nop-beam" if long_nops else "beam")
    file = folder / "beam.smp"
    if not folder.exists():
        shutil.copytree(output_of(REPO / "scripts/build-beam"), folder, symlinks=True)
        output_of("erlc", "-o", folder, PROGRAMS / "ping_pong.erl")
        if not long_nops:
            code = bytearray(file.read_bytes())
            for site in tracers.sites_in(file):
                if code.startswith(LONG_NOP, site.offset + 1):
                    code[site.offset + 2] = LONG_NOP[0]
            file.write_bytes(code)
    return file


def stock_beam(bench: Workbench) -> Path:
    """The same of the installed VM, which has no markers."""
    folder = bench.folder / "stock"
    if not folder.exists():
        output_of(REPO / "scripts/copy-beam", folder)
        output_of("erlc", "-o", folder, PROGRAMS / "ping_pong.erl")
    return folder / "beam.smp"


def running_vm(file: Path) -> contextlib.AbstractContextManager[Process]:
    """One scheduler, which does not spin, so that a tracer has a core to itself."""
    folder = file.parent
    flags = "-noshell +S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none".split()
    return running(folder / "erl", *flags, "-pa", folder, "-s", "ping_pong", "main")


def on_drivers(bench: Workbench,
               vm: Process) -> contextlib.AbstractContextManager[tracers.Bpftrace]:
    return tracers.bpftrace(bench, vm.pid, *(tracers.print_hit(beam(bench), name, formats)
                                             for name, formats in DRIVER_FORMATS.items()))


def traced_trips(bench: Workbench, vm: Process, trips: int, pattern: str = f"{DRIVERS}*") -> Sample:
    with tracers.proctap(bench, "-p", vm.pid, "-m", pattern) as tracer:
        seconds = vm.work(trips)
        tracer.stop()
        fired = tracer.fired()
        check(fired >= 2 * trips and tracer.lost_of(fired) == 0, "hits are missing")
        return {"time": seconds, "hits": fired}


def ping_pong(bench: Workbench) -> list[Figure]:
    """TCP ping-pong in a real beam.smp, with all driver markers"""
    trips = bench.count(ROUND_TRIPS)

    def untraced(vm: Process) -> Sample:
        return {"time": vm.work(trips)}

    def on_floor(vm: Process) -> Sample:
        with tracers.floor(bench, beam(bench), DRIVERS, vm.pid):
            return untraced(vm)

    def on_bpftrace(vm: Process) -> Sample:
        with on_drivers(bench, vm) as tracer:
            seconds = vm.work(trips)
            tracer.stop()
            return {"time": seconds, "hits": tracer.lines_with(DRIVERS)}

    with running_vm(beam(bench)) as vm, running_vm(beam(bench, long_nops=True)) as long_vm:
        for each in vm, long_vm:
            each.work(trips)  # loads its modules
        results = bench.medians({
            "untraced": partial(untraced, vm),
            "an empty program": partial(on_floor, vm),
            "bpftrace": partial(on_bpftrace, vm),
            "proctap": partial(traced_trips, bench, vm, trips),
            "proctap, with 10-byte nops": partial(traced_trips, bench, long_vm, trips),
        })
    base, hits = results.pop("untraced")["time"], results["proctap"]["hits"]
    # The VM's count is not known, and varies a little with what else its drivers do.
    check(min(results["bpftrace"]["hits"].rounds) > 0.99 * hits, "bpftrace lost hits")
    return [no_target(f"a TCP round trip with {hits / trips:.0f} hits of driver markers: {way}",
                      result["time"] / base, "× the untraced time",
                      versus(result["time"] / trips, base / trips))
            for way, result in results.items()]


def added_per_event(bench: Workbench, trips: int, pattern: str, vm: Process) -> Sample:
    """VMs differ in speed, so each round subtracts its own untraced time, taken around it."""
    before = vm.work(trips)
    traced = traced_trips(bench, vm, trips, pattern)
    untraced = (before + vm.work(trips)) / 2
    return {"time": (traced["time"] - untraced) / traced["hits"], "untraced": untraced / trips}


def without_markers(bench: Workbench) -> list[Figure]:
    """the same ping-pong on Debian's own beam.smp, beside that with markers"""
    trips = bench.count(ROUND_TRIPS)
    per_event = partial(added_per_event, bench, trips, f"{DRIVERS}*")
    with running_vm(stock_beam(bench)) as stock, running_vm(beam(bench)) as marked:
        for vm in stock, marked:
            vm.work(trips)  # loads its modules
        results = bench.medians({"stock": partial(per_event, stock),
                                 "markers": partial(per_event, marked)})
    ours, theirs = (results[way]["time"] for way in ("stock", "markers"))
    check(ours > 0 and theirs > 0, "the machine is too busy to tell what tracing adds")
    return [at_most("a driver event on a VM without markers",
                    ours / theirs, 1.25, "× the cost with markers", versus(ours, theirs))]


def traffic(bench: Workbench) -> list[Figure]:
    """beam:io in that ping-pong on Debian's own beam.smp, beside its driver events"""
    trips = bench.count(ROUND_TRIPS)
    with running_vm(stock_beam(bench)) as vm:
        vm.work(trips)  # loads its modules
        results = bench.medians({pattern: partial(added_per_event, bench, trips, pattern, vm)
                                 for pattern in ("beam:io", f"{DRIVERS}*")})
    ours, theirs = (results[pattern]["time"] for pattern in ("beam:io", f"{DRIVERS}*"))
    check(ours > 0 and theirs > 0, "the machine is too busy to tell what tracing adds")
    trip = duration(results["beam:io"]["untraced"])
    return [no_target("a `beam:io` event on a VM without markers", ours / theirs,
                      "× a driver event's cost", f"{versus(ours, theirs)}; a round trip has "
                      f"four, and takes {trip} untraced")]


def startup(bench: Workbench) -> list[Figure]:
    """start to ready to exit, on beam.smp's driver markers and on all of its markers"""
    sites = {prefix: len(tracers.sites_in(beam(bench), prefix)) for prefix in (DRIVERS, "erlang:")}

    def on_proctap(vm: Process, prefix: str) -> Sample:
        with tracers.proctap(bench, "-p", vm.pid, "-m", f"{prefix}*") as tracer:
            tracer.stop()
            seconds = time.perf_counter() - tracer.process.began
            armed = sum(event["sites"] for event in tracer.events("attach"))
            check(armed == sites[prefix], f"{armed} of {sites[prefix]} sites were armed")
            return {"time": seconds}

    def on_bpftrace(vm: Process) -> Sample:
        with on_drivers(bench, vm) as tracer:
            tracer.stop()
            return {"time": time.perf_counter() - tracer.process.began}

    with running_vm(beam(bench)) as vm:
        results = bench.medians({"few": partial(on_proctap, vm, DRIVERS),
                                 "all": partial(on_proctap, vm, "erlang:"),
                                 "bpftrace": partial(on_bpftrace, vm)}, bench.long_rounds)
    few, every, theirs = (results[way]["time"] for way in ("few", "all", "bpftrace"))
    return [
        no_target(f"start to `ready` to exit, {sites[DRIVERS]} driver sites", few / theirs,
                  "× bpftrace's time", versus(few, theirs)),
        at_most(f"the same, all {sites['erlang:']:,} sites", every / few, 2,
                f"× the time of {sites[DRIVERS]}", versus(every, few)),
    ]
