"""--label, --host, and several collectors' metrics in one folder."""

import subprocess

import pytest

from harness import need, parse_events
from recordings import collect, contents, rotated_files, stop

pytestmark = pytest.mark.host_only


def series_in(path):
    subprocess.run([need("promtool"), "check", "metrics"], input=path.read_bytes(), check=True)
    return {line.rsplit(" ", 1)[0] for line in path.read_text().splitlines() if line[0] != "#"}


def test_labels_are_on_each_start_and_each_sample(root, proctap, target, workdir):
    path, metrics = workdir / "events.jsonl", workdir / "proctap.prom"
    child = collect(proctap, path, "-p", target.pid, "--host", "db1", "--label", "env=prod",
                    "--label", 'note=a="b\\" é', "--metrics-file", metrics, "--rotate-size", "8K",
                    "--rotate-keep", 99)
    target.ask("tick 100")
    stop(child)
    starts = parse_events(b"".join(map(contents, rotated_files(path)))).of("start")
    assert len(starts) > 1
    for start in starts:
        assert (start["host"], start["labels"]) == ("db1", {"env": "prod", "note": 'a="b\\" é'})
    assert all(r'{env="prod",note="a=\"b\\\" é"' in series for series in series_in(metrics))


def test_collectors_in_one_folder_share_no_series(root, proctap, target, workdir):
    (workdir / "other.prom").write_text("# HELP backup_age Not proctap's.\n")
    files = [workdir / f"{name}.prom" for name in ("alone", "db", 'a"b')]
    for file in files:
        stop(collect(proctap, file.with_suffix(".jsonl"), "-p", target.pid, "--metrics-file", file))
    series = [series_in(file) for file in files]
    assert len(set.union(*series)) == sum(map(len, series))
    assert "proctap_targets" in series[0] and 'proctap_targets{collector="db"}' in series[1]


@pytest.mark.parametrize("args, words", [
    (["--label", "env"], "KEY=VALUE"),
    (["--label", "=prod"], "cannot be a label's key"),
    (["--label", "my-env=prod"], "letters, digits and _"),
    (["--label", "env="], "is empty"),
    (["--label", "env=a\nb"], "control characters"),
    (["--label", b"env=\xff"], "UTF-8"),
    (["--label", "env=" + "x" * 257], "256 bytes"),
    (["--label", "job=a"], "reserved"),
    (["--label", "__name__=a"], "reserved"),
    (["--label", "a=1", "--label", "a=2"], "given twice"),
    ([f"--label=a{number}=1" for number in range(33)], "more than 32"),
    (["--host", ""], "is empty"),
])
def test_a_malformed_label_is_refused(proctap, args, words):
    run = proctap.run("trace", *args, "--", "true")
    assert (run.returncode, run.stdout) == (2, "") and words in run.stderr, run.stderr
