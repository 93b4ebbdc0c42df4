"""Bad input gets one message that names the cause, and a remedy."""

import os
import struct

import pytest

from harness import need

pytestmark = pytest.mark.usefixtures("root")
NOBODY = ["--reuid=65534", "--regid=65534", "--clear-groups"]


def assert_refused(run, status, cause, remedy=""):
    """Standard error is one line of cause, then hints; nothing claims to have been ready."""
    message, *hints = run.stderr.splitlines()
    assert run.returncode == status, run.stderr
    assert cause in message
    assert hints and hints[0].lstrip().startswith("hint:"), run.stderr
    assert not any(line.startswith("proctap:") for line in hints), run.stderr
    assert remedy in "\n".join(hints)
    assert '"ready"' not in run.stdout


@pytest.mark.kernel
def test_no_privileges(proctap, programs, children, workdir):
    copy = programs.copy(proctap.path)
    run = children.start(need("setpriv"), *NOBODY, copy, "trace", "--", "touch", workdir / "ran")
    run.finish()
    assert_refused(run, 125, "CAP_BPF", "sudo")


def test_no_btf(proctap, target):
    hide = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs none /sys/kernel/btf && exec "$@"',
        "-",
    ]
    assert_refused(
        proctap.run("trace", "-p", target.pid, via=hide), 1, "BTF", "CONFIG_DEBUG_INFO_BTF"
    )


def test_no_such_pid(proctap, pid_namespace):
    assert_refused(proctap.run("trace", "-p", 4000, inside=pid_namespace), 1, "4000")


def test_a_thread_id_as_a_pid(proctap, beam):
    vm = beam.start()
    tid = next(tid for tid in os.listdir(f"/proc/{vm.pid}/task") if tid != str(vm.pid))
    run = proctap.run("trace", "-p", tid)
    assert_refused(run, 1, "thread")
    assert tid in run.stderr and str(vm.pid) in run.stderr


def test_no_selector(proctap):
    assert_refused(proctap.run("trace", "-m", "test:*"), 2, "", "--all")


def corrupt(elf):
    """Points the section headers past the end of the file."""
    return elf[:0x28] + struct.pack("<Q", 1 << 40) + elf[0x30:]


@pytest.mark.parametrize(
    "damage",
    [
        lambda elf: b"#!/bin/sh\n",
        lambda elf: b"",
        lambda elf: elf[:40],
        lambda elf: elf[:-1000],
        corrupt,
    ],
    ids=["script", "empty", "cut-header", "cut", "corrupt"],
)
def test_a_file_that_is_not_a_whole_elf(proctap, target, marker, workdir, damage):
    path = workdir / "damaged"
    path.write_bytes(damage(marker.read_bytes()))
    assert_refused(proctap.run("list", path), 1, str(path))
    assert_refused(
        proctap.run("trace", "-p", target.pid, "-m", "test:*", "--binary", path), 1, str(path)
    )


@pytest.mark.parametrize(
    "signature",
    [
        "test:tick(",
        "test:tick(n)",
        "test:tick(n:integer)",
        "test:tick(n:int, n:int)",
        "test:text(s:str[size])",
        "test:tick(n:int) more",
        "a:b:c",
    ],
)
def test_a_malformed_signature(proctap, target, signature):
    assert_refused(proctap.run("trace", "-p", target.pid, "-m", signature), 2, signature)


def test_a_pattern_that_matches_nothing_is_offered_near_names(proctap, target):
    run = proctap.run("trace", "-p", target.pid, "-m", "test:tick", "-m", "test:recrod")
    assert_refused(run, 1, "test:recrod", "test:record")
    assert target.ask("semaphore") == "0"
