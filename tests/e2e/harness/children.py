"""Starting processes, talking to them, and ending all that a test started and nothing else."""

import collections
import ctypes
import os
import signal
import subprocess
from pathlib import Path
from typing import Any, Callable, Iterable, Optional, TypeVar

from .waiting import Tail, wait_until

T = TypeVar("T")
PR_SET_CHILD_SUBREAPER = 36
libc = ctypes.CDLL(None, use_errno=True)


def process_status(pid: int) -> dict[str, str]:
    """/proc/PID/status as a dictionary; empty if there is no such process."""
    try:
        text = Path(f"/proc/{pid}/status").read_bytes().decode(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return {}
    fields = (line.partition(":") for line in text.split("\n"))
    return {name: value.strip() for name, _, value in fields}


def is_alive(pid: int) -> bool:
    """False for a zombie too, unless it is a leader whose other threads run on."""
    status = process_status(pid)
    return bool(status) and (status["State"][0] not in "ZX" or int(status["Threads"]) > 1)


def children_of(parent: int) -> set[int]:
    listings = list(Path(f"/proc/{parent}/task").glob("*/children"))
    if listings:
        return {int(pid) for listing in listings for pid in listing.read_text().split()}
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return {pid for pid in pids if process_status(pid).get("PPid") == str(parent)}


class Child:
    """A process in a session of its own. Its input is a pipe and its output goes to files, so it
    never blocks on the test. Keyword arguments are those of subprocess.Popen; `env` adds to the
    environment."""

    def __init__(self, argv: Iterable[Any], logs: Path, **options: Any) -> None:
        self.argv = [word if isinstance(word, bytes) else str(word) for word in argv]
        self.stdout_path, self.stderr_path = logs.with_suffix(".out"), logs.with_suffix(".err")
        self._tail = Tail(self.stdout_path)
        self._unread: collections.deque[bytes] = collections.deque()
        options["env"] = {**os.environ, **options.get("env", {})}
        with self.stdout_path.open("ab") as out, self.stderr_path.open("ab") as err:
            defaults = dict(stdin=subprocess.PIPE, stdout=out, stderr=err, start_new_session=True)
            self.popen = subprocess.Popen(self.argv, bufsize=0, **{**defaults, **options})
        self.pid = self.popen.pid

    @property
    def stdout(self) -> str:
        return self.stdout_path.read_bytes().decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_path.read_bytes().decode(errors="replace")

    @property
    def returncode(self) -> Optional[int]:
        """None while it runs; minus the signal's number if one killed it."""
        return self.popen.poll()

    @property
    def ns_pid(self) -> int:
        """Its pid in its own pid namespace."""
        return int(process_status(self.pid)["NSpid"].split()[-1])

    def until(self, condition: Callable[[], Optional[T]], what: str) -> T:
        """As wait_until, but fails at once if this process ends first."""
        def check() -> Optional[T]:
            status = self.returncode
            result = condition()
            assert result or status is None, f"ended with {status} before {what}:\n{self.stderr}"
            return result
        return wait_until(check, what)

    def send(self, line: str) -> None:
        assert self.popen.stdin
        self.popen.stdin.write(line.encode() + b"\n")

    def read_line(self) -> str:
        def has_line() -> bool:
            self._unread.extend(self._tail.new_lines())
            return bool(self._unread)
        self.until(has_line, f"a line from {self.argv[0]!r}")
        return self._unread.popleft().decode(errors="replace")

    def ask(self, line: str) -> str:
        self.send(line)
        return self.read_line()

    def close_stdin(self) -> None:
        if self.popen.stdin:
            self.popen.stdin.close()

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def freeze(self) -> None:
        """Stops it, and waits until that has happened."""
        self.signal(signal.SIGSTOP)
        wait_until(lambda: process_status(self.pid)["State"].startswith("T"), "it to stop")

    def thaw(self) -> None:
        self.signal(signal.SIGCONT)

    def heap_kb(self) -> int:
        return int(process_status(self.pid)["RssAnon"].split()[0])

    def wait(self) -> int:
        wait_until(lambda: self.returncode is not None, f"{self.argv[0]!r} to end")
        return self.popen.returncode

    def finish(self) -> int:
        """Closes its input, which ends a program that is driven over it, and waits."""
        self.close_stdin()
        return self.wait()

    def describe(self) -> str:
        return (f"$ {' '.join(map(str, self.argv))[:500]}\npid {self.pid}, status {self.returncode}"
                f"\n{self.stdout[-3000:]}\n{self.stderr[-3000:]}")


class Children:
    """Everything that one test starts. The test runner adopts orphans, so a daemon is found too.
    Processes that were there before the test, such as a module's server, are spared."""

    def __init__(self, logs: Path) -> None:
        libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._logs = logs
        self._spared = children_of(os.getpid())
        self.started: list[Child] = []

    def start(self, *argv: Any, inside: Any = None, kind: type = Child, **options: Any) -> Any:
        """Starts a `kind` of Child, in the PidNamespace `inside` if there is one."""
        def launch(**more: Any) -> Child:
            return kind(argv, self._logs / str(len(self.started)), **options, **more)
        self.started.append(inside.enter(launch, options.get("cwd")) if inside else launch())
        return self.started[-1]

    def end_all(self) -> None:
        wait_until(self._end_own_children, "the test's processes to die")
        for child in self.started:
            child.close_stdin()
            child.popen.poll()

    def _end_own_children(self) -> bool:
        # Only direct children are signalled: until they are reaped their pids cannot be reused.
        # Their descendants become direct children in turn.
        pids = children_of(os.getpid()) - self._spared
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, os.WNOHANG)
        return not pids
