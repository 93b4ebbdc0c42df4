"""Faults to inflict on a trace, and the check of its stream against the workload's own record."""

import collections
import contextlib
import math
import os
import resource
import signal
from pathlib import Path
from typing import NamedTuple

from harness import Trace

COUNTED = ["-m", "test:program(serial:int)", "-m", "test:library(serial:int)"]


class Hit(NamedTuple):
    pid: int
    marker: str
    serial: int
    before: int
    after: int
    file: str


class Ledger:
    """What programs/counted.c says that it has fired."""

    def __init__(self, folder):
        self.path = folder / "ledger"
        self.path.write_text("")
        self.env = {"LEDGER": str(self.path)}

    def hits(self):
        rows = (line.split() for line in self.path.read_text().splitlines())
        return [Hit(int(pid), marker, *map(int, rest), file)
                for pid, marker, *rest, file in rows]

    def check(self, events):
        """Each hit is written once, counted as lost or inside a gap. Returns those not written."""
        written = [(e["pid"], e["name"], e["args"]["serial"]) for e in events.of("marker")]
        fired = {hit[:3]: hit for hit in self.hits()}
        assert len(set(written)) == len(written), "a hit is written twice"
        assert set(written) <= fired.keys(), "a hit is written that was never fired"
        missing = [fired[key] for key in sorted(fired.keys() - set(written))]
        gaps = list({gap["id"]: gap for gap in events.of("gap")}.values())
        for marker in ("program", "library"):
            unexplained = [hit for hit in missing
                           if hit.marker == marker and not any(covers(gap, hit) for gap in gaps)]
            lost = events.summary["hits"].get(f"test:{marker}", {}).get("lost", 0)
            assert len(unexplained) <= lost, (
                f"{lost} lost, but no gap has these {len(unexplained)}: "
                f"{collections.Counter((hit.pid, hit.file) for hit in unexplained)}")
        return missing


def covers(gap, hit):
    if "duration_ns" in gap:
        begin, end = gap["boot_ns"] - gap["duration_ns"], gap["boot_ns"]
    else:
        begin, end = gap["boot_ns"], math.inf
    return (begin <= hit.after and hit.before <= end and gap.get("pid", hit.pid) == hit.pid
            and Path(gap["file"] or hit.file).name == hit.file)


@contextlib.contextmanager
def no_more_descriptors(process):
    limits = resource.prlimit(process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, limits)


@contextlib.contextmanager
def frozen(process):
    process.freeze()
    try:
        yield
    finally:
        process.thaw()


class PipedTrace:
    """A trace whose lines pass through `reader`, which a test can freeze."""

    def __init__(self, proctap, children, *args, command="trace", **options):
        read_end, write_end = os.pipe()
        self.reader = children.start("cat", stdin=read_end)
        self.tracer = proctap.start(command, *args, kind=Trace, stdout=write_end,
                                    events_from=self.reader.stdout_path, **options)
        os.close(read_end)
        os.close(write_end)
        self.tracer.wait_for("ready")

    def end(self):
        self.reader.thaw()
        self.reader.wait()
        return self.tracer.end()

    def stop(self):
        self.reader.thaw()
        self.tracer.signal(signal.SIGTERM)
        return self.end()


def mount_overlay(children, namespace, folder):
    """Mounts folder/lower at folder/merged in the namespace. Returns the way there from outside."""
    for name in ("upper", "work", "merged"):
        (folder / name).mkdir()
    layers = f"lowerdir={folder}/lower,upperdir={folder}/upper,workdir={folder}/work"
    mount = children.start("mount", "-t", "overlay", "-o", layers, "overlay", folder / "merged",
                           inside=namespace)
    assert mount.wait() == 0, mount.stderr
    return Path(f"/proc/{namespace.init_pid}/root{folder}/merged")
