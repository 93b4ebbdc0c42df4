"""The three things that are compared: an empty BPF program, proctap and bpftrace."""

import contextlib
import functools
import json
import os
import re
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Sequence

from workbench import (REPO, Process, Word, Workbench, check, cpu_seconds, output_of, running,
                       started)

Event = dict[str, Any]

# proctap's defaults, which bpftrace is given too.
RING_SIZE, NICENESS = 16 << 20, -10
RING_MAP_TYPE = "27"  # BPF_MAP_TYPE_RINGBUF


def bpf_objects(pid: int) -> list[dict[str, str]]:
    """The fdinfo of the BPF maps, programs and links that a process holds."""
    infos = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            infos.append(dict(re.findall(r"^(\w+):\s*(.*)", path.read_text(), re.MULTILINE)))
    return [info for info in infos if "map_id" in info or "prog_id" in info]


@dataclass(frozen=True)
class Site:
    name: str  # provider:name
    offset: int
    semaphore: int


def sites_in(file: Path, prefix: str = "") -> list[Site]:
    """As binutils sees them, so that the floor owes nothing to proctap's own parser."""
    loads = [[int(number, 16) for number in load] for load in
             re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+)", output_of("readelf", "-lW", file))]

    def in_file(address: int) -> int:
        return next((address - start + offset for offset, start, size in loads
                     if start <= address < start + size), 0)

    notes = re.findall(r"Provider: (\S+)\s+Name: (\S+)\s+Location: (\w+),.*Semaphore: (\w+)",
                       output_of("env", "LC_ALL=C", "readelf", "-n", file))
    sites = [Site(f"{provider}:{name}", in_file(int(location, 16)), in_file(int(semaphore, 16)))
             for provider, name, location, semaphore in notes]
    return [site for site in sites if site.name.startswith(prefix)]


def floor(bench: Workbench, file: Path, prefix: str,
          pid: int) -> contextlib.AbstractContextManager[Process]:
    """An empty program on the markers whose names start so; for every process if `pid` is 0."""
    sites = [f"{site.offset}:{site.semaphore}" for site in sites_in(file, prefix)]
    return running(bench.build("floor.c", "-lbpf"), file, pid, *sites)


class Tracer:
    """One that writes a line to a file for each event, and a certain one when it is ready."""

    def __init__(self, process: Process, path: Path, ready: bytes) -> None:
        self.process = process
        self.path = path
        process.wait_until(path.exists, "it made its file")
        with path.open("rb") as file:
            tail = b""

            def is_ready() -> bool:
                nonlocal tail
                tail = tail[-len(ready):] + file.read()
                return ready in tail

            process.wait_until(is_ready, "it was ready")
        self.seconds_to_ready = time.perf_counter() - process.began
        self.count_cpu_from_now()
        self.cpu = 0.0  # stop() sets it

    def count_cpu_from_now(self) -> None:
        self._cpu_before = cpu_seconds(self.process.pid)

    def stop(self) -> None:
        os.kill(self.process.pid, signal.SIGINT)
        self.cpu = self.process.finish() - self._cpu_before

    def check_terms(self) -> None:
        """That it has the ring and the niceness which both tracers are to have."""
        pid = self.process.pid
        ring = max((int(info["max_entries"]) for info in bpf_objects(pid)
                    if info.get("map_type") == RING_MAP_TYPE), default=0)
        niceness = os.getpriority(os.PRIO_PROCESS, pid)
        check((ring, niceness) == (RING_SIZE, NICENESS),
              f"a tracer has a ring of {ring} bytes and niceness {niceness}, not {RING_SIZE} and "
              f"{NICENESS}; run the benchmark without nice")

    def lines_with(self, text: str) -> int:
        found, tail, wanted = 0, b"", text.encode()
        with self.path.open("rb") as file:
            while chunk := file.read(1 << 20):
                found += (tail + chunk).count(wanted)
                tail = chunk[1 - len(wanted):]
        return found


class Proctap(Tracer):
    def events(self, kind: str) -> list[Event]:
        with self.path.open("rb") as file:
            return [json.loads(line) for line in file if f'"type":"{kind}"'.encode() in line]

    def written(self, kind: str) -> int:
        return self.lines_with(f'"type":"{kind}"')

    def summary(self) -> Event:
        with self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - (1 << 20)))
            last: Event = json.loads(file.read().splitlines()[-1])
        check(last["type"] == "summary", "proctap wrote no summary")
        return last

    def fired(self) -> int:
        return sum(hits["fired"] for hits in self.summary()["hits"].values())

    def lost_of(self, fired: int) -> int:
        """The hits that were lost, once it is sure that all the others have their line."""
        lost: int = self.summary()["lost"]
        written = self.written("marker")
        check(written + lost == fired == self.fired(),
              f"{fired} hits, but {self.fired()} counted, {written} written and {lost} lost")
        return lost


class Bpftrace(Tracer):
    def catch_up(self) -> None:
        """It sleeps only when its ring is empty. The last lines may still be in its buffer."""
        stat, naps = Path(f"/proc/{self.process.pid}/stat"), 0

        def is_asleep() -> bool:
            nonlocal naps
            naps = naps + 1 if stat.read_text().rpartition(") ")[2].startswith("S") else 0
            return naps == 10

        self.process.wait_until(is_asleep, "it emptied its ring")

    def stop(self) -> None:
        """It would drop what is still in its ring. Its slow exit is not charged to the events."""
        self.catch_up()
        cpu = cpu_seconds(self.process.pid) - self._cpu_before
        super().stop()
        self.cpu = cpu


@contextlib.contextmanager
def _scratch_file(bench: Workbench) -> Iterator[Path]:
    """Removed at once afterwards, so that writing it back does not slow the next round."""
    path = bench.folder / "events.jsonl"
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def proctap(bench: Workbench, *options: Word, via: Sequence[Word] = ()) -> Iterator[Proctap]:
    """`via` is a command that execs it."""
    with _scratch_file(bench) as path:
        with started(*via, bench.proctap, "trace", "-o", path, *options) as process:
            yield Proctap(process, path, b'"type":"ready"')


@functools.cache
def bpftrace_command() -> str:
    return output_of(REPO / "scripts/fetch-bpftrace")


def print_hit(file: Path, name: str, formats: str, tuned: bool = True) -> str:
    """bpftrace's probe for what a `marker` line holds. `formats` has `s` or `d` for each argument.
    A string takes its whole limit in the ring, so `tuned` lowers that from 1,024 bytes to 64."""
    limit = ", 64" if tuned else ""
    values = [f"str(arg{n}{limit})" if kind == "s" else f"arg{n}" for n, kind in enumerate(formats)]
    template = " ".join("%s" if kind == "s" else "%ld" for kind in formats)
    return (f'usdt:{file}:{name} {{ printf("hit %llu %d %d %s {name} {template}\\n", '
            f'nsecs, pid, tid, comm, {", ".join(values)}); }}')


@contextlib.contextmanager
def bpftrace(bench: Workbench, pid: int, *probes: str, tuned: bool = True) -> Iterator[Bpftrace]:
    """Debian 13's. `tuned` has it write buffered text. Its JSON takes a system call a line."""
    # It prints nothing from a probe until all are attached, so a timer's line means ready. The
    # line is longer than the buffer.
    ready = 'interval:ms:20 /!@said/ { @said = 1; printf("armed%9000d\\n", 1); }'
    output = ("-B", "full") if tuned else ("-f", "json")
    pages = RING_SIZE // os.sysconf("SC_PAGE_SIZE")
    with _scratch_file(bench) as path:
        with started("nice", "-n", NICENESS, "env", f"BPFTRACE_PERF_RB_PAGES={pages}",
                     bpftrace_command(), *output, "-o", path, "-p", pid,
                     "-e", "\n".join((ready, *probes))) as process:
            tracer = Bpftrace(process, path, b"armed")
            tracer.check_terms()
            yield tracer
