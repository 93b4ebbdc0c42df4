"""A private copy of a PostgreSQL server, which listens only on a socket in its folder, and a
client that sends exactly the messages that it is told to."""

import os
import pwd
import socket
import struct
import subprocess
from pathlib import Path
from typing import Any, Optional

from .children import Child, Children
from .settings import PATIENCE, REPO, need
from .tracer import Proctap, Trace
from .waiting import wait_until

_SERVERS = Path("/usr/lib/postgresql").glob("*/bin/postgres")
INSTALLED = max((int(path.parts[-3]) for path in _SERVERS), default=15)
CLIENTS = Path(f"/usr/lib/postgresql/{INSTALLED}/bin")
BUFFERS = 777
NOBODY = pwd.getpwnam("nobody")


class Release:
    """The installed one, or 17. Where that is not installed it is Debian 13's, and runs in a mount
    namespace with that release's libraries."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.bin = Path(f"/usr/lib/postgresql/{number}/bin")
        self.launcher = ["setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}",
                         "--clear-groups"]
        if number == INSTALLED:
            self.program = Path(need(str(self.bin / "postgres")))
            return
        root = subprocess.check_output([REPO / "scripts/fetch-postgresql"], text=True).strip()
        self.program = Path(f"{root}{self.bin}/postgres")
        folders = ["lib/postgresql", "share/postgresql", f"lib/{os.uname().machine}-linux-gnu"]
        mounts = "".join(f'mount --bind "$0/usr/{each}" /usr/{each} && ' for each in folders)
        self.launcher[:0] = ["unshare", "--mount", "sh", "-c", mounts + 'exec "$@"', root]

    def make_cluster(self, folder: str) -> None:
        os.chown(folder, NOBODY.pw_uid, NOBODY.pw_gid)
        subprocess.run([*self.launcher, self.bin / "initdb", "--no-sync", "--no-locale",
                        "--encoding=UTF8", "--auth=trust", "--username=test", folder],
                       check=True, stdout=subprocess.DEVNULL, cwd=folder)


def _text(value: str) -> bytes:
    return value.encode() + b"\0"


def _message(kind: bytes, body: bytes = b"") -> bytes:
    return kind + struct.pack("!i", len(body) + 4) + body


def query(text: str) -> bytes:
    return _message(b"Q", _text(text))


def parse(text: str, name: str = "") -> bytes:
    return _message(b"P", _text(name) + _text(text) + bytes(2))


def bind(name: str = "", *values: Any, portal: str = "") -> bytes:
    encoded = [str(value).encode() for value in values]
    return _message(b"B", _text(portal) + _text(name) + struct.pack("!hh", 0, len(values))
                    + b"".join(struct.pack("!i", len(each)) + each for each in encoded) + bytes(2))


def execute(portal: str = "", rows: int = 0) -> bytes:
    return _message(b"E", _text(portal) + struct.pack("!i", rows))


def run(text: str) -> bytes:
    """An unnamed statement of the extended protocol, without its Sync."""
    return parse(text) + bind() + execute()


SYNC, FLUSH = _message(b"S"), _message(b"H")


class Session:
    """One backend. `rows` has the first column of the last answer, and `errors` its SQLSTATEs."""

    def __init__(self, path: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(PATIENCE)
        self._socket.connect(str(path))
        self._input = self._socket.makefile("rb")
        self.rows: list[str] = []
        self.errors: list[str] = []
        self.pid = 0
        self.ask(_message(b"", struct.pack("!hh", 3, 0) + b"user\0test\0database\0postgres\0\0"))

    def send(self, *messages: bytes) -> None:
        self._socket.sendall(b"".join(messages))

    def read(self, until: bytes = b"Z") -> "Session":
        """Up to a message of that kind: Z is ReadyForQuery, C CommandComplete."""
        self.rows, self.errors = [], []
        kind: Optional[bytes] = None
        while kind != until:
            kind, size = struct.unpack("!ci", self._input.read(5))
            body = self._input.read(size - 4)
            if kind == b"K":
                self.pid = struct.unpack_from("!i", body)[0]
            elif kind == b"D":
                self.rows.append(body[6:6 + max(struct.unpack_from("!i", body, 2)[0], 0)].decode())
            elif kind == b"E":
                self.errors += [each[1:].decode() for each in body.split(b"\0") if each[:1] == b"C"]
        return self

    def ask(self, *messages: bytes) -> "Session":
        self.send(*messages)
        return self.read()

    def sql(self, text: str) -> list[str]:
        """The rows of a simple query that must succeed."""
        assert not self.ask(query(text)).errors, (text, self.errors)
        return self.rows

    def wait_until_blocked(self, other: "Session") -> None:
        blocked = f"select 1 from pg_locks where pid = {other.pid} and not granted"
        wait_until(lambda: self.sql(blocked), "a backend to wait for a lock")

    def close(self) -> None:
        self._input.close()
        self._socket.close()


class Server:
    def __init__(self, release: Release, program: Path, data: Path, children: Children) -> None:
        self.release = release.number
        self.client = ["-h", data, "-p", 5432, "-U", "test"]
        self._data, self._children = data, children
        self.sessions: list[Session] = []
        # Shared memory that is kept in files goes with the folder.
        options = ["listen_addresses=", "port=5432", f"shared_buffers={BUFFERS}", "fsync=off",
                   "autovacuum=off", "dynamic_shared_memory_type=mmap", "jit=off"]
        self.process = children.start(*release.launcher, program, "-D", data, "-k", data,
                                      *(f"--{option}" for option in options), cwd=data)
        self.process.until(lambda: "ready to accept" in self.process.stderr, "the server")

    def psql(self, *queries: str) -> Child:
        """Runs the queries in one new backend."""
        client: Child = self._children.start(CLIENTS / "psql", "-XAtq", *self.client, "postgres",
                                             *(f"--command={each}" for each in queries))
        client.finish()
        return client

    def connect(self) -> Session:
        self.sessions.append(Session(self._data / ".s.PGSQL.5432"))
        return self.sessions[-1]

    def trace(self, proctap: Proctap, *args: Any) -> Trace:
        return proctap.trace("-p", self.process.pid, "-f", *args)
