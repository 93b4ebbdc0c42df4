"""A recording that has been edited still opens, and nothing is invented for what it lacks."""

import json


def test_an_exit_without_measurements_and_with_an_unknown_signal(proctap, workdir):
    line = {"type": "exit", "boot_ns": 1, "pid": 1, "proc_id": "1-1", "signal": "SIGLATER"}
    (workdir / "edited.jsonl").write_text(json.dumps(line) + "\n")
    report = proctap.run("report", "--json", workdir / "edited.jsonl")
    (process,) = json.loads(report.stdout)["processes"]
    assert process["state"] == "ended"
    assert [process[name] for name in ("user_ns", "system_ns", "max_rss_kb")] == [None] * 3
