"""A collector, with the files and the service manager that it has."""

import json
import re
import signal
import socket
import time

from .events import parse_events
from .waiting import wait_until


class Manager:
    """The service manager's end of sd_notify."""

    def __init__(self, address):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(re.sub("^@", "\0", address))
        self.socket.setblocking(False)
        self.env = {"NOTIFY_SOCKET": address}

    def receive(self):
        try:
            return dict(line.split("=", 1) for line in self.socket.recv(4096).decode().split("\n"))
        except BlockingIOError:
            return None

    def next(self):
        return wait_until(self.receive, "a notification")


class Service:
    """A collector, its configuration file and its manager."""

    def __init__(self, proctap, workdir):
        self.proctap = proctap
        self.config = workdir / "proctap.toml"
        self.output = workdir / "events.jsonl"
        self.manager = Manager(str(workdir / "notify"))

    def configure(self, jobs={}, **keys):
        """`jobs` has the keys of each job, by its name."""
        tables = [{"output": self.output, **keys}, *({"name": n, **k} for n, k in jobs.items())]
        self.config.write_text("[[job]]\n".join("".join(
            f"{key.replace('_', '-')} = {json.dumps(value, default=str)}\n"
            for key, value in table.items()) for table in tables))

    def start(self, *flags, via=(), env={}, **keys):
        self.configure(**keys)
        self.process = self.proctap.start("collect", "--config", self.config, *flags, via=via,
                                          env={**self.manager.env, **env})
        ready = self.process.until(self.manager.receive, "READY")
        assert ready["READY"] == "1"
        return ready["STATUS"]

    def reload(self, **keys):
        """Returns the status line that follows."""
        self.configure(**keys)
        before = time.monotonic_ns() // 1000
        self.process.signal(signal.SIGHUP)
        reloading, ready = self.manager.next(), self.manager.next()
        assert (reloading["RELOADING"], ready["READY"]) == ("1", "1")
        assert before <= int(reloading["MONOTONIC_USEC"]) <= time.monotonic_ns() // 1000
        return ready["STATUS"]

    def stop(self, *files):
        """Returns the events in `files`, or in the output, which must be one whole run."""
        self.process.signal(signal.SIGTERM)
        assert self.process.wait() == 0, self.process.stderr
        events = parse_events(b"".join(file.read_bytes() for file in files or [self.output]))
        events.check_run()
        return events
