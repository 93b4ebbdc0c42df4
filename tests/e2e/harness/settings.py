"""What the environment tells the tests. docs/development.md lists the variables."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[3]
PROCTAP = Path(os.environ.get("PROCTAP", REPO / "build/proctap")).resolve()
CACHE = Path(
    os.environ.get("PROCTAP_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "proctap"
)
IN_CI = os.environ.get("CI") == "true"
EMULATED = "PROCTAP_TEST_GUEST" in os.environ
SANITIZER = os.environ.get("PROCTAP_TEST_SANITIZER", "")
DEBIAN_RELEASE = platform.freedesktop_os_release().get("VERSION_ID")
ONLY_FILES = os.environ.get("PROCTAP_TEST_FILES", "").split()

# Seconds before a wait is given up. It only bounds a failure, so it is generous.
PATIENCE = float(os.environ.get("PROCTAP_TEST_PATIENCE", 300 if EMULATED else 60))


def kernel_at_least(major: int, minor: int) -> bool:
    running = tuple(int(part) for part in re.findall(r"\d+", os.uname().release)[:2])
    return running >= (major, minor)


def need(program: str) -> str:
    """Returns the path of an installed program, or skips the test."""
    path = shutil.which(program)
    if path is None:
        pytest.skip(f"{program} is not installed; run scripts/install-packages")
    return path


def need_root() -> None:
    if os.geteuid() != 0:
        pytest.skip("needs root")
