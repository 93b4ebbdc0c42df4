"""Fixtures and policy of the end-to-end tests; docs/development.md shows how to use them."""

import collections
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Beam, Children, PidNamespace, Proctap, Programs, settings  # noqa: E402
from harness import postgresql  # noqa: E402
from harness.debuginfod import Debuginfod  # noqa: E402
from harness.service import Service  # noqa: E402

_FAILED = pytest.StashKey[bool]()


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked `slow`")
    parser.addoption("--brief", action="store_true",
                     help="run the first two tests of each file, and those marked `guest_only`")


def pytest_ignore_collect(collection_path):
    if settings.ONLY_FILES and collection_path.match("test_*.py"):
        return collection_path.name not in settings.ONLY_FILES
    return None


@pytest.hookimpl(trylast=True)  # after -m and -k
def pytest_collection_modifyitems(config, items):
    """Tests that are meant for another setting are deselected, since a skip is a failure in CI."""
    unwanted = {"host_only" if settings.EMULATED else "guest_only"}
    if not config.getoption("--slow"):
        unwanted.add("slow")
    if settings.SANITIZER:
        unwanted.add("no_sanitizer")
    if settings.DEBIAN_RELEASE != "12":
        unwanted.add("debian_12")
    left_out, taken = [], collections.Counter()
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if marks & unwanted:
            left_out.append(item)
        elif config.getoption("--brief") and "guest_only" not in marks:
            taken[item.path] += 1
            if taken[item.path] > 2:
                left_out.append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped and settings.IN_CI:
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"
    if report.failed:
        item.stash[_FAILED] = True
        children = (item.funcargs or {}).get("children")
        for child in children.started[-6:] if children else []:
            report.sections.append((f"process {child.pid}", child.describe()))


def pytest_runtest_logreport(report):
    """A guest is slow and may not live to the end, so there a failure is also shown at once."""
    if report.failed and settings.EMULATED:
        print(f"\n{report.nodeid}\n{report.longreprtext}", flush=True)


@pytest.fixture
def root():
    """Skips the test without privileges."""
    settings.need_root()


@pytest.fixture
def workdir():
    """A folder with a short path, which, unlike tmp_path, other users may enter."""
    folder = Path(tempfile.mkdtemp(prefix="proctap-")).resolve()
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def debuginfod(workdir):
    server = Debuginfod(workdir / "debuginfod-cache")
    yield server
    server.close()


@pytest.fixture
def unique_name():
    """A file name that no other process on this machine has, short enough to be a whole comm."""
    return f"t{secrets.token_hex(5)}"


@pytest.fixture
def children(workdir, tmp_path_factory):
    """Starts processes, and ends them and their descendants before `workdir` is removed."""
    logs = tmp_path_factory.mktemp("logs")
    started = Children(logs)
    yield started
    started.end_all()


@pytest.fixture
def proctap(request, children):
    assert settings.PROCTAP.exists(), f"{settings.PROCTAP} is missing; run scripts/build"
    runner = Proctap(children)
    yield runner
    if not request.node.stash.get(_FAILED, False):
        runner.check_all()


@pytest.fixture
def programs(workdir, children):
    return Programs(workdir, children)


@pytest.fixture
def marker(programs, unique_name):
    """The path of a private copy of programs/marker.c."""
    return programs.build("marker.c", name=unique_name)


@pytest.fixture
def lifecycle(programs):
    """The path of a private copy of programs/lifecycle.c."""
    return programs.build("lifecycle.c")


@pytest.fixture
def target(programs, marker):
    """A running `marker`, waiting for commands."""
    return programs.start(marker)


@pytest.fixture
def beam(request, workdir, children):
    """A private Erlang VM; parametrize it indirectly with `jit` or `debug` for those builds."""
    settings.need("erl")
    return Beam(workdir / "beam", children, getattr(request, "param", "plain"))


@pytest.fixture
def stock_beam(workdir, children):
    """A private copy of a VM without markers: the installed one, or that of PROCTAP_TEST_OTP."""
    settings.need("erl")
    return Beam(workdir / "stock", children, "stock")


@pytest.fixture
def upstream_perf_policy():
    """For guests. Debian's default, 3, asks CAP_SYS_ADMIN of every perf event."""
    assert settings.EMULATED
    level = Path("/proc/sys/kernel/perf_event_paranoid")
    before = level.read_text()
    level.write_text("2")
    yield
    level.write_text(before)


@pytest.fixture
def pid_namespace(root, children):
    return PidNamespace(children)


@pytest.fixture
def service(root, proctap, workdir):
    """A collector that is not started yet."""
    started = Service(proctap, workdir)
    with started.manager.socket:
        yield started


@pytest.fixture(scope="session", params=[
    pytest.param(number, marks=[] if number == postgresql.INSTALLED else [pytest.mark.slow])
    for number in sorted({postgresql.INSTALLED, 17})])
def empty_cluster(request):
    settings.need_root()
    release = postgresql.Release(request.param)
    with tempfile.TemporaryDirectory(prefix="proctap-") as folder:
        release.make_cluster(folder)
        yield release, folder


@pytest.fixture
def postgres(empty_cluster, programs, workdir, children):
    """A private PostgreSQL: the installed one and, with --slow, also 17."""
    release, folder = empty_cluster
    subprocess.run(["cp", "-a", folder, workdir / "data"], check=True)
    started = postgresql.Server(release, programs.copy(release.program), workdir / "data", children)
    yield started
    for session in started.sessions:
        session.close()
    # Killed, it would leave its System V segment behind.
    started.process.signal(signal.SIGQUIT)
    started.process.wait()
