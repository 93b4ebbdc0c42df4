"""Kernels and distributions that no test boots, imitated in a mount namespace."""

import json
import signal
from pathlib import Path

import pytest

from harness import REPO, need

pytestmark = [pytest.mark.host_only, pytest.mark.usefixtures("root")]
BTF = Path("/sys/kernel/btf/vmlinux")


def replacing(place, replacement):
    return [need("unshare"), "--mount", "sh", "-c", 'mount --bind "$1" "$0" && shift && exec "$@"',
            place, replacement]


def renaming(workdir, name, new_name):
    """Shows the kernel's types with a member under another name, of the same length."""
    before, after = (f"\0{each}\0".encode() for each in (name, new_name))
    types = BTF.read_bytes()
    assert types.count(before) == 1 and len(before) == len(after)
    (workdir / "btf").write_bytes(types.replace(before, after))
    return replacing(BTF, workdir / "btf")


def test_an_old_number_does_not_condemn_a_kernel(proctap, marker):
    via = [need("setarch"), "--uname-2.6"]
    run = proctap.run("doctor", "--json", via=via)
    checks = {check["name"]: check for check in json.loads(run.stdout)["checks"]}
    assert checks["kernel"]["detail"].startswith("Linux 2.6") and run.returncode == 0
    assert checks["programs"]["verdict"] == checks["mappings"]["verdict"] == "ok"
    assert len(proctap.record("-m", "test:tick", "--", marker, "tick 2", via=via).of("marker")) == 2


def test_a_new_number_does_not_save_one(proctap, workdir):
    run = proctap.run("doctor", "--json", via=renaming(workdir, "real_parent", "real_father"))
    checks = json.loads(run.stdout)["checks"]
    failed = [check["name"] for check in checks if check["verdict"] == "failed"]
    assert (run.returncode, failed) == (1, ["programs"])


def test_an_exec_from_a_thread_with_the_names_of_linux_5_14(proctap, workdir, lifecycle, marker):
    events = proctap.record("-m", "test:tick", "--", lifecycle, "thread-exec", marker, "tick 1",
                            "exit 4", status=4,
                            via=renaming(workdir, "group_exec_task", "group_exit_task"))
    assert events.of("exec").values("exe") == [str(lifecycle), str(marker)]
    assert events.one("exit")["exit_code"] == 4 and len(events.of("marker")) == 1


def test_a_fault_without_the_maple_tree(proctap, workdir, programs):
    victim = programs.start(programs.build("dies.c", "-g"))
    trace = proctap.trace("-p", victim.pid, via=renaming(workdir, "mm_mt", "mm_no"))
    _, address = victim.ask("wild").split()
    assert victim.wait() == -signal.SIGSEGV
    assert trace.end().one("exit", signal="SIGSEGV")["fault"]["address"] == address


@pytest.fixture
def fedora(workdir, children):
    """Runs a script where there is neither dpkg nor apt, nor the programs in `without`."""
    def run(script, *words, without=(), via=()):
        (workdir / "bin").mkdir()
        for program in Path("/usr/bin").iterdir():
            if not program.name.startswith(("dpkg", "apt")) and program.name not in without:
                (workdir / "bin" / program.name).symlink_to(program)
        (workdir / "os-release").write_text("ID=fedora\n")
        child = children.start(*via, *replacing("/etc/os-release", workdir / "os-release"),
                               "env", f"PATH={workdir}/bin", f"PROCTAP_BUILD={workdir}/build",
                               REPO / "scripts" / script, *words)
        child.finish()
        return child
    return run


def test_the_build_names_what_another_distribution_lacks(fedora, workdir):
    (workdir / "empty").mkdir()
    run = fedora("build", without=["clang"], via=replacing("/usr/include/bpf", workdir / "empty"))
    assert run.returncode == 1
    assert [line.split(maxsplit=1) for line in run.stderr.splitlines()[1:]] == [
        ["clang", "for the program clang"], ["libbpf-dev", "for the header <bpf/libbpf.h>"]]


def test_another_distribution_that_has_everything_is_let_through(fedora):
    run = fedora("install-packages", "demo")
    assert (run.returncode, run.stderr) == (0, "")


def test_packaging_says_that_it_needs_debian(fedora):
    run = fedora("package", "--static")
    assert run.returncode == 1 and "meson install" in run.stderr and "dpkg" not in run.stderr
