"""A cache of compiled test programs.

An entry is a folder, named by a hash of all that goes into the program: the input files and
`command.json`. Compiling adds `output`, or `errors`. An emulated guest is slow and may have no
compiler, so there the entry is only laid out, and the host compiles it: `compiler.py FOLDER`
serves a folder that both share. This file is run by itself for that, so it imports no other.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def command_for(compiler: str, machine: str) -> list[str]:
    """The command on this host that runs `compiler` for the architecture `machine`."""
    if machine == os.uname().machine:
        return [compiler]
    triple = f"{machine}-linux-gnu"
    # Debian files <sys/sdt.h> under the host's architecture, though it serves them all.
    sdt = ["-idirafter", f"/usr/include/{os.uname().machine}-linux-gnu"]
    if compiler.startswith("clang"):
        return [compiler, f"--target={triple}", *sdt]
    return [f"{triple}-{compiler}", *sdt]


def lay_out(cache: Path, compiler: str, args: list[str], files: dict[str, bytes]) -> Path:
    command = json.dumps({"compiler": compiler, "machine": os.uname().machine, "args": args})
    files = {**files, "command.json": command.encode()}
    entry = cache / hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:24]
    if not entry.exists():
        cache.mkdir(parents=True, exist_ok=True)
        staged = Path(tempfile.mkdtemp(dir=cache, prefix="."))
        for name, contents in files.items():
            (staged / name).write_bytes(contents)
        try:
            staged.rename(entry)
        except OSError:
            if not entry.exists():  # else another test run got there first
                raise
    return entry


def compile_entry(entry: Path) -> None:
    command = json.loads((entry / "command.json").read_text())
    staged = entry / f"staged-{os.urandom(8).hex()}"
    argv = [*command_for(command["compiler"], command["machine"]), *command["args"]]
    try:
        subprocess.run([*argv, "-o", staged.name], cwd=entry, check=True, capture_output=True)
        staged.rename(entry / "output")
    except (OSError, subprocess.CalledProcessError) as error:
        staged.write_bytes(f"{error}\n".encode() + getattr(error, "stderr", b""))
        staged.rename(entry / "errors")


def serve(cache: Path) -> None:
    """Compiles each entry that a guest asks for, until the process that started this one ends."""
    parent = os.getppid()
    (cache / "wanted").mkdir(parents=True, exist_ok=True)
    while os.getppid() == parent:
        for request in (cache / "wanted").iterdir():
            try:
                request.unlink()
            except FileNotFoundError:  # another guest's server took it
                continue
            compile_entry(cache / request.name)
        time.sleep(0.05)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
