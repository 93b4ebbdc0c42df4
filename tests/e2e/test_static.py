"""The static binary and its image, from scripts/package."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import PROCTAP, REPO, need

pytestmark = [pytest.mark.host_only, pytest.mark.no_sanitizer]
TICK = ["-m", "test:tick(n:int)"]


def output_of(*argv):
    run = subprocess.run(argv, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def package(kind, folder, via=()):
    return Path(output_of(*via, "env", f"PROCTAP_BUILD={PROCTAP.parent}", REPO / "scripts/package",
                          kind, "--no-build", folder).strip())


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    return package("--static", tmp_path_factory.mktemp("static"))


@pytest.fixture
def static(proctap, binary):
    proctap.path = binary
    return proctap


@pytest.fixture
def empty_root(root, workdir, binary, proctap):
    """A folder with only the binary, /proc and /sys. `proctap` runs there, given its `via`."""
    folder = workdir / "root"
    for name in ("proc", "sys"):
        (folder / name).mkdir(parents=True)
    shutil.copy(binary, folder)
    proctap.path = "/proctap"
    return folder


def entering(folder):
    return [need("unshare"), "--mount", "sh", "-c",
            'mount --rbind /proc "$0/proc" && mount --rbind /sys "$0/sys" && exec chroot "$0" "$@"',
            folder]


def test_it_needs_no_library_and_keeps_a_random_address(binary):
    headers = output_of(need("readelf"), "--program-headers", "--dynamic", binary)
    assert "INTERP" not in headers and "NEEDED" not in headers and "file type is DYN" in headers


def test_each_archive_that_is_linked_has_its_licence(binary):
    licences = binary.with_name("LICENSES.txt").read_text()
    inputs = (PROCTAP.parent / "packaging/static/link-inputs").read_text()
    archives = {Path(path).resolve() for path in re.findall(r"\s(/(?:usr|lib)/\S+\.a)\b", inputs)}
    assert {"libc.a", "libbpf.a", "libstdc++.a"} <= {path.name for path in archives}
    for line in output_of("dpkg-query", "--search", *archives).splitlines():
        owner = line.split(":")[0]
        assert Path(f"/usr/share/doc/{owner}/copyright").read_text() in licences, line
    assert (REPO / "LICENSE").read_text() in licences
    assert Path("/usr/share/common-licenses/LGPL-2.1").read_text() in licences


def test_it_traces_from_an_empty_root(proctap, empty_root, programs, marker, target):
    via = entering(empty_root)
    report = json.loads(proctap.run("doctor", "--json", via=via).stdout)
    assert report["ok"] and "binary" in [check["name"] for check in report["checks"]]

    trace = proctap.trace("--exe", marker.name, *TICK, "--stack", via=via)
    target.ask("tick 2")
    child = int(target.ask("fork 1"))
    trace.wait_for("exit", pid=child)
    events = trace.stop()
    assert events.of("marker").values("pid") == [target.pid, target.pid, child]
    assert events.of("marker").values("args.n") == [0, 1, 0]
    assert "main" in [frame.get("function") for frame in events.of("marker")[0]["stack"]]
    assert events.of("warning") == []

    (empty_root / "recording").write_text(trace.stdout)
    assert "test:tick" in proctap.run("report", "/recording", via=via).stdout


def test_it_reads_a_configuration_and_dwarf(static, programs, workdir, root):
    program = programs.build("halve.c", "-g", "-O0", text="""
        int halve(int whole) { return whole / 2; }
        int main(void) { return halve(14) - 7; }""")
    (workdir / "settings.toml").write_text('function = ["halve"]\nstack = true\n')
    hit = static.record("--config", workdir / "settings.toml", "--", program).one("marker")
    assert hit["args"] == {"whole": 14}
    assert (hit["stack"][1]["function"], hit["stack"][1]["line"]) == ("main", 3)


@pytest.mark.parametrize("user", ["clerk", "4001"])
def test_users_come_from_the_files_alone(proctap, empty_root, programs, user):
    (empty_root / "etc").mkdir()
    (empty_root / "etc/nsswitch.conf").write_text("passwd: sss\ngroup: sss\n")
    (empty_root / "etc/passwd").write_text("root:x:0:0::/:\n# no one\nclerk:x:4001:4002::/desk:\n")
    crowd = ",".join(f"user{number}" for number in range(20000))
    (empty_root / "etc/group").write_text(
        f"own:x:4002:clerk\nother:x:4003:clerks\nlarge:x:4004:{crowd},clerk\n")
    shutil.copy(programs.build("ids.c", "-static", text=r"""
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        int main(void) {
          gid_t groups[9];
          int count = getgroups(9, groups);
          fprintf(stderr, "%s %d %d", getenv("HOME"), getuid(), getgid());
          for (int i = 0; i < count; ++i) fprintf(stderr, " %d", groups[i]);
        }"""), empty_root)
    via = entering(empty_root)
    run = proctap.run("trace", "--user", user, "--", "/ids", via=via)
    assert (run.returncode, run.stderr) == (0, "/desk 4001 4002 4002 4004")
    unknown = proctap.run("trace", "--user", "nobody", "--", "/ids", via=via)
    assert unknown.returncode != 0 and "only the users in /etc/passwd" in unknown.stderr


def test_it_says_that_it_cannot_use_debuginfod(static, marker, debuginfod):
    run = static.run("list", "-F", "main", marker, env=debuginfod.env)
    assert "the static binary cannot fetch" in run.stderr and "main" in run.stdout
    assert debuginfod.asked == []


def test_the_image_is_made_offline_and_traces_the_host(root, proctap, target, workdir):
    image = package("--image", workdir / "first", via=[need("unshare"), "--net"])
    assert image.read_bytes() == package("--image", workdir / "second").read_bytes()
    podman = [need("podman"), f"--root={workdir}/store", f"--runroot={workdir}/run",
              f"--tmpdir={workdir}/tmp", "--storage-driver=vfs", f"--runtime={need('runc')}",
              "--cgroup-manager=cgroupfs", "--events-backend=none"]
    proctap.path = output_of(*podman, "load", "--quiet", "--input", image).split()[-1]
    assert re.fullmatch(r"localhost/proctap:[\d.]+", proctap.path)
    # By default Podman raises these, which a machine's own hard limits may forbid.
    limits = ["--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"]
    trace = proctap.trace("-p", target.pid, *TICK, via=[
        *podman, "run", "--rm", "--pull=never", "--network=none", "--privileged", "--pid=host",
        "--cgroupns=host", *limits])
    target.ask("tick 3")
    target.finish()
    assert trace.end().of("marker").values("args.n") == [0, 1, 2]
