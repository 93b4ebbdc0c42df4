"""What goes to standard error is in the stream too, and nothing waits for standard error."""

import contextlib
import fcntl
import os
import pty
import signal
import subprocess

import pytest

from harness import parse_events
from recordings import Reader, contents, read_run, stop, wait_for_text

pytestmark = [pytest.mark.host_only, pytest.mark.usefixtures("root")]


class Collector:
    """A collector with a configuration file, which writes to `path`."""

    def __init__(self, proctap, workdir):
        self.proctap = proctap
        self.config, self.path = workdir / "proctap.toml", workdir / "events.jsonl"

    def start(self, text, *args, **options):
        self.config.write_text(text)
        self.child = self.proctap.start("collect", "--config", self.config, "-o", self.path, *args,
                                        **options)
        self.wait_for('"type":"ready"')
        return self.child

    def wait_for(self, text):
        wait_for_text(self.child, self.path, text)

    def reload(self, text, until):
        self.config.write_text(text)
        self.child.signal(signal.SIGHUP)
        self.wait_for(until)


@pytest.fixture
def collector(proctap, workdir):
    return Collector(proctap, workdir)


@pytest.fixture(params=["blocking", "non-blocking"])
def full_pipe(request):
    """A pipe with no room: its Reader, and the descriptor to write to."""
    read_end, write_end = os.pipe()
    fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, 4096)
    os.set_blocking(write_end, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(write_end, b"\n" * 4096)
    os.set_blocking(write_end, request.param == "blocking")
    yield Reader(read_end), write_end
    os.close(read_end)
    os.close(write_end)


def messages(text):
    """The [cause, hint] of each message on standard error."""
    found = []
    for line in filter(None, text.splitlines()):
        if line.startswith("hint: "):
            found[-1][1] = line.removeprefix("hint: ")
        else:
            found.append([line.removeprefix("proctap: ").removeprefix("warning: "), ""])
    return found


def warnings(events):
    return [[event["cause"], event["hint"]] for event in events.of("warning")]


def test_every_threads_messages_are_events_in_order(collector, target, workdir):
    metrics = workdir / "metrics"
    metrics.mkdir()
    child = collector.start("# idle", "--metrics-file", metrics / "m.prom", "--rotate-size", "16K",
                            "--rotate-keep", 1)
    collector.wait_for("selects no process")
    collector.reload("nonsense = 1", until="reload failed")
    child.until(lambda: subprocess.run(["rm", "-rf", metrics]).returncode == 0, "the removal")
    collector.wait_for("m.prom")
    collector.reload(f'pid = [{target.pid}]\nmarker = ["test:tick", "no:such"]', until='"attach"')
    obstacle = workdir / "events.jsonl.1"
    (obstacle / "file").mkdir(parents=True)
    target.ask("tick 200")
    # Two threads' messages at the same moment have no order.
    child.until(lambda: b"cannot rotate" in contents(collector.path), "the rotation to fail")
    stop(child)
    events = parse_events(contents(collector.path))
    events.check_run()
    assert warnings(events) == messages(child.stderr)
    assert any("events go on in the old file" in hint for _, hint in warnings(events))
    assert any("no:such" in cause for cause, _ in warnings(events))
    assert events.summary["events"]["warning"] == len(warnings(events)) >= 5


def test_trouble_with_the_output_itself_is_in_it_once_it_is_over(proctap, target, workdir):
    fifo = workdir / "fifo"
    os.mkfifo(fifo)
    child = proctap.start("trace", "-p", target.pid, "-o", fifo)
    child.until(lambda: "nothing reads" in child.stderr, "the warning")
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as end:
        events = Reader(end.fileno()).read_run(child)
    assert warnings(events) == messages(child.stderr)


def test_the_error_that_ends_a_run_comes_before_the_summary(proctap, workdir):
    script = workdir / "script"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    child = proctap.run("trace", "--", script)
    events = parse_events(child.stdout.encode())
    events.check_run()
    assert child.returncode in (126, 127)
    assert warnings(events) == messages(child.stderr) != []


def test_a_stalled_standard_error_holds_up_nothing(collector, target, full_pipe):
    _, stderr = full_pipe
    child = collector.start("# idle", stderr=stderr, env={"NOTIFY_SOCKET": "no socket"})
    collector.reload("nonsense = 1", until="reload failed")
    collector.reload(f'pid = [{target.pid}]\nmarker = ["test:tick", "no:such"]', until='"attach"')
    target.ask("tick 100")
    collector.wait_for('{"arg1":99}')
    stop(child)
    events = read_run(collector.path)
    assert len(events.of("marker")) == 100
    assert len(events.of("warning")) >= 3


@pytest.mark.parametrize("full_pipe", ["blocking"], indirect=True)
def test_messages_wait_for_standard_error_within_a_bound(collector, target, full_pipe):
    reader, stderr = full_pipe
    child = collector.start(f"pid = [{target.pid}]", stderr=stderr)
    for number in range(40):
        collector.reload(f"{'k' * 50_000}_{number}_ = 1", until=f"_{number}_")
    reader.read_until("messages left out")
    stop(child)
    reader.read()
    *shown, (note, _) = messages(reader.data.decode())
    every = warnings(read_run(collector.path))
    assert len(every) == 40 and shown == every[:len(shown)]
    assert note.endswith(f"stalled: {40 - len(shown)}")
    assert 2**20 <= len(reader.data) < 1.2 * 2**20


@pytest.mark.parametrize("args, status", [(["-p", 4_999_999], 1), (["--", "/no/such"], 127)])
def test_a_failure_ends_proctap_though_it_cannot_be_told(proctap, full_pipe, args, status):
    assert proctap.run("trace", *args, stderr=full_pipe[1]).returncode == status


def test_bare_messages_go_on_while_the_news_of_loss_waits(proctap, marker, full_pipe):
    child = proctap.run("trace", "--format", "bare", "-m", "test:tick", "--rate-limit", 5, "--",
                        marker, "tick 50", "sleep 1200", "tick 1", stderr=full_pipe[1])
    assert child.returncode == 0
    assert child.stdout.splitlines()[-1] == "test:tick arg1=0" and child.stdout.count("\n") >= 6


@pytest.mark.parametrize("shared", [True, False])
def test_a_terminal_shows_a_warning_once(proctap, marker, shared):
    screen, terminal = pty.openpty()
    with open(screen, "rb"), open(terminal, "wb"):
        child = proctap.run("trace", "-t", "-m", "test:first", "-m", "no:such", "--", marker,
                            "tick 1", stdout=terminal, **{"stderr": terminal} if shared else {})
        reader = Reader(screen)
        reader.read_until("nothing matched")
    lines = [line for line in reader.data.decode().splitlines() if "warning" in line]
    assert sum("no:such" in line for line in lines) == 1
    assert ("no:such" in child.stderr) != shared
