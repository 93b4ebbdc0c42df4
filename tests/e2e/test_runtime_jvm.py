"""A private copy of Debian's JVM. Its markers are in a library that `java` opens with dlopen."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import need

pytestmark = pytest.mark.host_only

LEAN = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
SOURCE = """
package shop;

public class Till {
  static class Drawer {}

  public static void main(String[] args) throws Exception {
    System.out.println("ready");
    System.in.read();
    new Drawer();
    Thread clerk = new Thread("Verk\\u00e4ufer");
    clerk.start();
    clerk.join();
    Thread.sleep(3);
    System.gc();
    System.out.println(clerk.getId());
  }
}
"""


@pytest.fixture(scope="module")
def home():
    folder = Path("/usr/lib/jvm/default-java").resolve()
    need(str(folder / "bin/java"))
    return folder


@pytest.fixture(scope="module")
def classes(home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    (folder / "Till.java").write_text(SOURCE)
    subprocess.run([home / "bin/java", *LEAN, "-m", "jdk.compiler/com.sun.tools.javac.Main",
                    "-d", folder, folder / "Till.java"], check=True)
    return folder


@pytest.fixture
def till(home, classes, programs, workdir):
    """The command line of the program above. All of the JVM but two files is symbolic links."""
    shutil.copytree(home, workdir / "jvm", symlinks=False, copy_function=os.symlink,
                    ignore=shutil.ignore_patterns("docs", "legal", "man", "*.zip", "libatk*"))
    programs.copy(home / "lib/server/libjvm.so", "jvm/lib/server/libjvm.so")
    return [programs.copy(home / "bin/java", "jvm/bin/java"), *LEAN, "-cp", classes, "shop.Till"]


def test_a_launched_jvm_shows_its_first_marker_and_every_class(proctap, till, workdir):
    log = workdir / "classes"
    events = proctap.record("-m", "hotspot:vm__*", "-m", "hotspot:class__loaded", "--",
                            till[0], f"-Xlog:class+load:file={log}:none", *till[1:])
    attach = events.one("attach")
    assert attach["file"] == str(workdir / "jvm/lib/server/libjvm.so") and "late_ns" not in attach
    hits = events.of("marker")
    assert hits[0]["name"] == "vm__init__begin"
    assert [name for name in hits.values("name") if name != "class__loaded"] == [
        "vm__init__begin", "vm__init__end", "vm__shutdown"]
    loaded = [(args["class"], args["shared"])
              for args in hits.of(name="class__loaded").values("args")]
    assert ("shop/Till$Drawer", False) in loaded
    # JFR rewrites its classes of events, which Java 21 loads for a sleep, and parses them again.
    for rewritten in {each for each in loaded if each[0].startswith("jdk/internal/event/")}:
        loaded.remove(rewritten)
    # Sorted, since threads load classes side by side.
    assert sorted(loaded) == sorted(
        (name.replace(".", "/"), source.startswith("shared objects"))
        for name, source in re.findall(r"(\S+) source: (.*)", log.read_text()))


def test_a_running_jvm_names_its_threads_and_pools(proctap, programs, till):
    jvm = programs.start(*till)
    trace = proctap.trace("-p", jvm.pid, "-m", "hotspot:thread__start", "--spans",
                          "-m", "hotspot:thread__sleep__*", "-m", "hotspot:mem__pool__gc__*")
    thread_id = int(jvm.ask("go"))
    events = trace.end()
    start = events.one("marker", lambda hit: hit["args"]["name"] == "Verkäufer")
    assert start["args"] == {"name": "Verkäufer", "name_len": 10, "thread_id": thread_id,
                             "native_id": start["tid"], "daemon": False}
    assert events.one("span", name="thread__sleep")["args"] == {"millis": 3, "interrupted": False}
    pools = {args["pool"]: args for args in events.of("span", name="mem__pool__gc").values("args")}
    assert pools["Metaspace"]["max"] == -1
    assert pools["Eden Space"]["manager"] == "MarkSweepCompact"
    assert pools["Eden Space"]["used_before"] > pools["Eden Space"]["used_after"] == 0
