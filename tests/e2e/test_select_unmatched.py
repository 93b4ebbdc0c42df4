"""A selector that never matched is named at the end, with what came near it."""

import json
import signal

import pytest


def hint_for(events, selector):
    assert str(selector) in events.summary["unmatched_selectors"]
    return events.one("warning", lambda e: f"{selector} matched no process" in e["cause"])["hint"]


@pytest.mark.kernel
def test_only_the_selectors_that_never_matched_are_named(proctap, programs, marker, unique_name):
    absent = f"{unique_name}-absent"
    trace = proctap.trace("--exe", marker, "--exe", absent, "--exe", marker.name, "--exe", absent,
                          "--exclude-exe", "nothing", "--uid", 0, "--uid", 64123)
    programs.start(marker).finish()
    events = trace.stop()
    assert events.summary["unmatched_selectors"] == ["64123", absent]
    assert "--explain" in hint_for(events, absent) and f"--exe {absent}" in trace.stderr


@pytest.mark.parametrize("when", ["before", pytest.param("during", marks=pytest.mark.kernel)])
@pytest.mark.parametrize("way", ["started as", "argv[0]", "comm"])
def test_a_process_that_has_the_name_in_another_way(proctap, programs, marker, way, when):
    name = f"{marker.name}-x"

    def start():
        if way == "started as":
            (marker.parent / name).symlink_to(marker)
            return programs.start(marker.parent / name)
        process = programs.start(name if way == "argv[0]" else marker, executable=marker)
        if way == "comm":
            process.ask(f"rename {name}")
        return process

    process = start() if when == "before" else None
    trace = proctap.trace("--exe", name)
    process = process or start()
    if (way, when) != ("comm", "during"):  # a later name is seen only while its process lasts
        process.finish()
    hint = hint_for(trace.stop(), name)
    assert f"process {process.pid} " in hint and way in hint and f"is {marker};" in hint


def test_a_command_that_is_a_link(proctap, marker, workdir):
    (workdir / f"{marker.name}-server").symlink_to(marker)
    events = proctap.trace("--exe", f"{marker.name}-server", via=["env", f"PATH={workdir}"]).stop()
    assert f"is a link to {marker.name}" in hint_for(events, f"{marker.name}-server")


def test_a_file_of_that_name_elsewhere(proctap, programs, marker, target):
    copy = programs.copy(marker, f"other/{marker.name}")
    assert f"ran {marker}, another file" in hint_for(proctap.trace("--exe", copy).stop(), copy)


def test_a_script_that_is_given_to_its_interpreter(proctap, children, workdir, unique_name):
    (workdir / unique_name).write_text("exit 0\n")
    trace = proctap.trace("--exe", unique_name)
    children.start("sh", workdir / unique_name).wait()
    assert "as an argument" in hint_for(trace.stop(), unique_name)


def test_what_has_matched_is_remembered_through_reloads(proctap, programs, marker, workdir):
    config, witness = workdir / "proctap.toml", programs.copy(marker, "witness")
    dropped, kept, added = (f"{marker.name}-{name}" for name in ("dropped", "kept", "added"))
    config.write_text(f"exe = {json.dumps([dropped, marker.name, kept])}\n")
    waiting = programs.start(witness)
    trace = proctap.trace("--config", config, command="collect")
    programs.start(marker).finish()
    config.write_text(f"exe = {json.dumps([kept, added, str(witness), marker.name])}\n")
    trace.signal(signal.SIGHUP)
    trace.wait_for("present", pid=waiting.pid)
    assert trace.stop().summary["unmatched_selectors"] == [kept, added]
