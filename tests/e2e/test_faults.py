"""Faults mixed at random: each hit that the workload counted is written, lost or inside a gap.

PROCTAP_TEST_FAULT_SECONDS makes it go through further seeds for that long.
"""

import collections
import contextlib
import itertools
import json
import os
import random
import shutil
import signal
import time

import pytest

from faults import Ledger, PipedTrace, frozen, mount_overlay, no_more_descriptors
from harness import PidNamespace, Programs

STEPS = 100
SECONDS = float(os.environ.get("PROCTAP_TEST_FAULT_SECONDS", 0))


class Round:
    """One collector, on an overlay mount with two programs and two libraries."""

    def __init__(self, seed, proctap, children, folder):
        self.random = random.Random(seed)
        self.children, self.folder = children, folder
        programs = Programs(folder, children)
        linker = self.random.choice(["bfd", "bfd", "lld"])
        self.builds = {
            kind: [programs.build("counted.c", level, f"-fuse-ld={linker}", *flags,
                                  name=f"builds/{kind}{level}") for level in ("-O2", "-O0")]
            for kind, flags in {"program": [], "lib": ["-DLIBRARY", "-shared", "-fPIC"]}.items()}
        for name in ("server", "job", "liba.so", "libb.so"):
            programs.copy(self.build_of(name), f"lower/{name}")
        self.namespace = PidNamespace(children)
        self.files = mount_overlay(children, self.namespace, folder)
        self.ledger = Ledger(folder)
        self.servers = []
        self.start_server()
        self.configure()
        self.trace = PipedTrace(proctap, children, "--config", folder / "config.toml",
                                command="collect", inside=self.namespace)

    def build_of(self, name):
        return self.random.choice(self.builds["lib" if name.startswith("lib") else "program"])

    def start(self, name, *commands):
        return self.children.start(self.folder / "merged" / name, *commands, env=self.ledger.env,
                                   inside=self.namespace)

    def load_command(self):
        return f"load {self.folder}/merged/{self.random.choice(['liba.so', 'libb.so'])}"

    def configure(self):
        choose = self.random.choice
        keys = {"exe": choose([["server", "job"], [f"{self.folder}/merged/*"]]),
                "follow": True,
                "marker": ["test:program(serial:int)",
                           choose(["test:library(serial:int)", "test:lib*(serial:uint)"])],
                "binary": choose([[], [f"{self.folder}/merged/liba.so"]]),
                "scope": choose(["auto", "auto", "process"]),
                "ring-size": "1M"}
        staged = self.folder / "staged.toml"
        staged.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
        staged.rename(self.folder / "config.toml")

    def start_server(self):
        if len(self.servers) == 3:
            assert self.servers.pop(0).finish() == 0
        self.servers.append(self.start("server"))
        assert self.servers[-1].read_line() == "ready"

    def work(self):
        self.random.choice(self.servers).ask(f"hit {self.random.choice([1, 20, 500])}")

    def fork(self):
        self.random.choice(self.servers).ask("fork 5")

    def load(self):
        self.random.choice(self.servers).ask(self.load_command())

    def run_job(self):
        assert self.start("job", "hit 2", self.load_command(), "hit 2").wait() == 0

    def upgrade(self):
        name = self.random.choice(["server", "job", "liba.so", "libb.so"])
        shutil.copy(self.build_of(name), self.files / "staged")
        (self.files / "staged").rename(self.files / name)

    def rewrite(self):
        shutil.copyfile(self.build_of("job"), self.files / "job")

    def open_for_writing(self):
        (self.files / self.random.choice(["liba.so", "libb.so"])).open("r+b").close()

    def copy_up(self):
        (self.files / self.random.choice(["server", "job", "liba.so", "libb.so"])).chmod(0o755)

    def reload(self):
        self.configure()
        self.trace.tracer.signal(signal.SIGHUP)

    def pause(self):
        """Lets the tracer catch up, so that not every hit is in a gap."""
        time.sleep(self.random.choice([0.002, 0.02, 0.1]))

    def run(self):
        workload = [self.work] * 6 + [self.fork, self.load, self.run_job, self.start_server]
        changes = [self.upgrade, self.rewrite, self.open_for_writing, self.copy_up, self.reload]
        for _ in range(STEPS // 10):
            fault = self.random.choice(["none", "none", "reader", "descriptors", "tracer"])
            # A writer would wait for a tracer that is stopped.
            actions = workload + [self.pause] * 4 + (changes if fault != "tracer" else [])
            with {"none": contextlib.nullcontext(), "reader": frozen(self.trace.reader),
                  "descriptors": no_more_descriptors(self.trace.tracer),
                  "tracer": frozen(self.trace.tracer)}[fault]:
                if fault == "reader":
                    self.servers[0].ask("hit 9000")  # enough to fill the output's buffer
                for _ in range(10):
                    self.random.choice(actions)()
        for server in self.servers:
            assert server.finish() == 0
        return self.trace.stop()


@pytest.mark.host_only
def test_every_hit_is_accounted_for_under_random_faults(root, proctap, children, workdir):
    totals = collections.Counter()
    deadline = time.monotonic() + SECONDS
    for seed in itertools.count(int(os.environ.get("PROCTAP_TEST_FAULT_SEED", 0))):
        if totals["rounds"] >= 3 and time.monotonic() > deadline:
            break
        print("seed", seed)
        folder = workdir / str(seed)
        folder.mkdir()
        played = Round(seed, proctap, children, folder)
        events = played.run()
        missing = played.ledger.check(events)
        totals.update(rounds=1, written=len(events.of("marker")), missing=len(missing),
                      lost=events.summary["lost"], gaps=events.summary["gaps"])
        children.end_all()
        shutil.rmtree(folder)
        played.trace.reader.stdout_path.write_text("")
        played.trace.tracer.events.clear()
    print(dict(totals))
    # Gaps that covered everything would pass the check above.
    assert totals["written"] > totals["missing"] - totals["lost"] > 0
