"""A scratch folder, the programs built in it, and the processes started from it."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Callable, Iterator, Mapping, Optional, Sequence, Union

from series import Series

REPO = Path(__file__).resolve().parent.parent
PROGRAMS = REPO / "bench/programs"
PATIENCE_SECONDS = 120

Word = Union[str, int, Path]
Sample = dict[str, float]
Result = dict[str, Series]


class Broken(Exception):
    """A row cannot be measured, or what it measured is not what it claims."""


def check(condition: bool, problem: str) -> None:
    if not condition:
        raise Broken(problem)


def output_of(*argv: Word) -> str:
    return subprocess.check_output([str(word) for word in argv], text=True).strip()


def cpu_seconds(pid: int) -> float:
    """Of all its threads so far. The clock's id is what clock_getcpuclockid(3) would give."""
    return time.clock_gettime(~pid << 3 | 2)


class Process:
    """A child that is driven in lines, over its standard input and output."""

    def __init__(self, argv: Sequence[Word], errors: IO[bytes]) -> None:
        self.name = Path(str(argv[0])).name
        self.began = time.perf_counter()
        self.popen = subprocess.Popen([str(word) for word in argv], stdin=subprocess.PIPE,
                                      stdout=subprocess.PIPE, stderr=errors, text=True,
                                      start_new_session=True)
        self.pid = self.popen.pid

    def read_line(self) -> str:
        assert self.popen.stdout
        line: str = self.popen.stdout.readline()
        check(bool(line), f"{self.name} ended early")
        return line.strip()

    def ask(self, line: str) -> str:
        print(line, file=self.popen.stdin, flush=True)
        return self.read_line()

    def work(self, count: int) -> float:
        """Has a workload do its work `count` times, and returns the seconds that it took."""
        return int(self.ask(str(count))) / 1e9

    def wait_until(self, condition: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            check(self.popen.poll() is None, f"{self.name} ended before {what}")
            check(time.monotonic() < deadline, f"{self.name} took too long before {what}")
            time.sleep(0.001)

    def finish(self) -> float:
        """Closes its input, waits for a clean end, and returns its CPU seconds."""
        assert self.popen.stdin
        self.popen.stdin.close()
        with open(os.pidfd_open(self.pid), "rb") as end:
            check(bool(select.select([end], [], [], PATIENCE_SECONDS)[0]),
                  f"{self.name} took too long to end")
        _, status, usage = os.wait4(self.pid, 0)
        self.popen.returncode = os.waitstatus_to_exitcode(status)
        check(self.popen.returncode == 0, f"{self.name} ended with {self.popen.returncode}")
        return float(usage.ru_utime + usage.ru_stime)


@contextlib.contextmanager
def started(*argv: Word) -> Iterator[Process]:
    """Whatever is left of it and its descendants is killed afterwards. Its standard error is
    shown only if something goes wrong."""
    with tempfile.TemporaryFile() as errors:
        process = Process(argv, errors)
        with process.popen:
            try:
                yield process
            except Broken:
                sys.stderr.buffer.write(os.pread(errors.fileno(), 2000, 0))
                raise
            finally:
                if process.popen.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def running(*argv: Word) -> Iterator[Process]:
    """A program that prints `ready`, and ends when its input does."""
    with started(*argv) as process:
        check(process.read_line() == "ready", f"{process.name} did not start")
        yield process
        process.finish()


@dataclass(frozen=True)
class Workbench:
    folder: Path
    proctap: Path
    rounds: int
    scale: float
    earlier: Optional[Path] = None  # another build of proctap, to compare with

    @property
    def long_rounds(self) -> int:
        """For a row whose rounds take seconds."""
        return (self.rounds + 1) // 2

    def count(self, full: int, least: int = 1) -> int:
        return max(least, round(full * self.scale))

    def build(self, source: Union[str, Path], *flags: Word, suffix: str = "") -> Path:
        """Compiles a C file, of bench/programs unless its path is absolute, once a suffix."""
        program = self.folder / (Path(source).stem + suffix)
        if not program.exists():
            output_of("gcc", "-O2", "-Wall", "-pthread", "-I", PROGRAMS, PROGRAMS / source,
                      "-o", program, *flags)
        return program

    def medians(self, ways: Mapping[str, Callable[[], Sample]],
                rounds: int = 0) -> dict[str, Result]:
        """Each round runs every way once, starting one further along than the round before."""
        names = list(ways)
        taken: dict[str, list[Sample]] = {name: [] for name in names}
        for number in range(rounds or self.rounds):
            for offset in range(len(names)):
                name = names[(number + offset) % len(names)]
                taken[name].append(ways[name]())
            print(".", end="", file=sys.stderr, flush=True)
        return {name: {key: Series(sample[key] for sample in samples) for key in samples[0]}
                for name, samples in taken.items()}
