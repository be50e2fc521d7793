"""fovea load, against real servers."""

import json
import os
import pty
import re
import signal
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from api import encode, texture
from cli import finish, fovea, load, photo, running
from servers import PATIENCE_S, wait_until

BRIEF = ["--duration", 0.2, "--warmup", 0, "--timeout", 300]
METHODS = pytest.mark.parametrize("method", [[], ["--batch"]], ids=["single", "batch"])


def tiny(name="a.png", seed=1):
    return photo(name, seed, size=(64, 48))


def command(server, *arguments, duration=0.2, warmup=0, timeout=300):
    times = ["--duration", duration, "--warmup", warmup, "--timeout", timeout]
    return ["load", *arguments, "--server", server.address, *times]


def measure(server, *arguments, status=0, **times):
    return json.loads(fovea(*command(server, *arguments, "--json", **times), status=status).stdout)


def served(server):
    return server.metric("fovea_images_total")


@METHODS
def test_closed_loop_counts_what_the_server_did(start_server, method):
    server = start_server()
    report = measure(server, tiny(), "--concurrency", 3, "--max-features", 5, *method)
    server.wait_for("fovea_images_total", report["images"] + 1)  # And the blank image.
    assert report["images"] >= 3
    assert report["features"] == 5 * report["images"]
    assert (report["errors"], report["connections"]) == (0, 3)
    assert report["images_per_second"] == pytest.approx(report["images"] / report["seconds"], 0.01)
    latency, stages = report["latency_ms"], report["stages_ms"]
    assert 0 < stages["compute"]["p50"] <= latency["p50"] <= latency["p99"] <= latency["max"]
    assert sum(stage["mean"] for stage in stages.values()) == pytest.approx(latency["mean"], 0.01)
    server.wait_for("fovea_calls_total", 3 if method else 0, method="ExtractBatch", code="OK")


@METHODS
def test_open_loop_sends_a_mix_once_and_counts_errors_by_code(start_server, method):
    server = start_server()
    Path("broken.png").write_bytes(b"no image")
    report = measure(server, tiny(), tiny("b/a.png", 2), "broken.png", "--rate", 60, *method)
    assert (report["images"], report["errors"]) == (8, 4)
    assert report["errors_by_code"] == {"INVALID_ARGUMENT": 4}
    assert report["images_per_second"] == pytest.approx(8 / report["seconds"], 0.01)
    server.wait_for("fovea_image_errors_total", 4)


def test_warm_up_is_sent_and_not_counted(start_server):
    server = start_server()
    assert measure(server, tiny(), "--rate", 20, warmup=0.3)["images"] == 4
    server.wait_for("fovea_images_total", 1 + 6 + 4)


def test_latency_counts_from_the_intended_start(start_server):
    server = start_server()
    endless = command(server, tiny(), "--rate", 10, "--json", duration=10 * PATIENCE_S)
    with running(*endless) as process:
        wait_until(lambda: served(server) >= 2)
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOWAIT)
        time.sleep(1)  # Ten images fall due meanwhile, wherever it has stopped.
        before = served(server)
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: served(server) >= before + 15)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate(timeout=PATIENCE_S)[0])
    assert report["latency_ms"]["max"] >= report["start_lag_ms"]["max"] >= 900


@METHODS
@pytest.mark.slow
def test_open_loop_keeps_its_pace_while_the_server_stalls(start_server, faults, method):
    server = start_server(env=faults.env())
    measure(server, tiny(), "--rate", 5)
    before = served(server)
    with running(*command(server, tiny(), "--rate", 10, "--json", *method, duration=3)) as process:
        wait_until(lambda: served(server) > before)
        faults.set("hold.0")
        faults.wait_until_held()
        wait_until(lambda: server.metric("fovea_queue_depth") >= 4)
        time.sleep(0.5)
        faults.clear("hold.0")
        report = json.loads(finish(process).stdout)
    assert report["images"] == 30
    assert report["latency_ms"]["p90"] >= 500  # A closed loop would have had one slow image.


@METHODS
def test_image_that_passes_the_timeout_is_an_error(start_server, faults, method):
    server = start_server(env=faults.env())
    arguments = command(
        server, tiny(), "--concurrency", 1, "--json", *method, duration=2, timeout=0.3
    )
    with running(*arguments) as process:
        wait_until(lambda: served(server) > 0)
        faults.set("hold.0")
        report = json.loads(process.communicate(timeout=PATIENCE_S)[0])
    faults.clear("hold.0")
    assert set(report["errors_by_code"]) == {"DEADLINE_EXCEEDED"}


def test_late_image_of_a_stream_fails_no_other(start_server, faults):
    server = start_server(env=faults.env())
    flags = ["--rate", 20, "--connections", 1, "--batch", "--json"]
    with running(*command(server, tiny(), *flags, duration=2, timeout=0.3)) as process:
        wait_until(lambda: served(server) > 0)
        faults.set("hold.0")
        report = json.loads(process.communicate(timeout=PATIENCE_S)[0])
    faults.clear("hold.0")
    assert set(report["errors_by_code"]) - {"NOT_SENT"} == {"DEADLINE_EXCEEDED"}
    assert report["images"] + report["errors"] == 40


def test_refused_images_are_not_retried(start_server):
    server = start_server("--max-calls", 2)
    report = measure(server, tiny(), "--rate", 5000, duration=0.02)
    assert report["images"] + report["errors"] == 100
    assert set(report["errors_by_code"]) == {"RESOURCE_EXHAUSTED"}
    server.wait_for("fovea_images_total", report["images"] + 1)


@METHODS
@pytest.mark.slow
def test_server_that_dies_is_counted_and_the_run_ends(start_server, method):
    server = start_server()
    with running(*command(server, tiny(), "--rate", 10, "--json", *method, duration=3)) as process:
        wait_until(lambda: served(server) >= 3)
        server.process.kill()
        server.wait()
        report = json.loads(finish(process).stdout)
    assert report["errors_by_code"] == {"UNAVAILABLE": 30 - report["images"]}


def test_server_whose_features_differ_fails_the_test(start_server, faults):
    sound, faulty = start_server(), start_server(env=faults.env())
    measure(faulty, tiny("other.png", 2), "--rate", 5)
    faults.set("skip.0")
    servers = f"{sound.address},{faulty.address}"
    run = fovea("load", tiny(), "--server", servers, "--rate", 40, "--json", *BRIEF, status=1)
    report = json.loads(run.stdout)
    assert report["features_changed"] == report["errors_by_code"]["FEATURES_CHANGED"] >= 4
    assert "a.png gave other features than before on " in run.stderr


def test_raw_pixels_give_the_features_of_the_file(extract, server):
    Path("deep.png").write_bytes(encode(texture(64, 48).astype(np.uint16) * 250))
    extract(tiny(), "deep.png")
    report = measure(server, "a.png", "deep.png", "--raw", "--rate", 10)
    assert report["features"] == sum(len(load(file)["keypoints"]) for file in Path("out").iterdir())
    assert report["request_bytes_per_second"] * report["seconds"] > 64 * 48 * (1 + 4)


def test_image_over_the_message_limit_needs_a_batch(start_server):
    server = start_server("--max-message-size", "16KiB")
    large = photo("a.png", size=(200, 150))
    assert "--batch sends it in chunks" in fovea(*command(server, large, "--raw"), status=1).stderr
    assert measure(server, large, "--raw", "--batch", "--rate", 10)["images"] == 2


def test_results_of_several_chunks_are_read_whole(server):
    rows = np.tile(np.float32([30, 24, 2, 0]), (2500, 1))
    np.savez("rows.npz", keypoints=rows)
    options = ["--keypoints", "rows.npz", "--descriptor-type", "float32"]
    report = measure(server, tiny(), *options, "--rate", 10, "--batch")
    assert (report["images"], report["features"]) == (2, 5000)


def test_token_is_sent(start_server):
    Path("token").write_text("0123456789abcdef0123")
    server = start_server("--token-file", "token")
    assert measure(server, tiny(), "--token-file", "token", "--rate", 10)["images"] == 2
    fovea(*command(server, "a.png"), status=1)


def test_sweep_reports_its_best_step_and_draws_the_curve(server):
    arguments = command(server, tiny(), "--sweep", 300_000, "--html", "r.html", "--json")
    with running(*arguments) as process:
        report = json.loads(process.communicate(timeout=PATIENCE_S)[0])
    sweep = report["sweep"]
    passed = [step["rate"] for step in sweep["steps"] if step["passed"]]
    assert len(sweep["steps"]) > len(passed)
    assert sweep["highest_rate"] == max(passed, default=None)
    assert process.returncode == (0 if passed else 1)
    assert 'aria-label="Latency by rate"' in Path("r.html").read_text()


def test_sweep_with_a_bound_that_nothing_meets_fails(server):
    run = fovea(*command(server, tiny(), "--sweep", 0.001, duration=0.05), status=1)
    assert "none with p99 within 0.001 ms" in run.stdout


def test_page_stands_alone_and_escapes_names(server):
    Path("<script>.png").touch()
    fovea(*command(server, tiny(), "<script>.png", "--rate", 40, "--html", "r.html"))
    page = Path("r.html").read_text()
    assert not re.search(r"<script|src=|href=|url\(|@import|\bnan\b", page)
    assert "4 INVALID_ARGUMENT, such as &#60;script&#62;.png" in page
    charts = [ElementTree.fromstring(svg) for svg in re.findall(r"<svg.*?</svg>", page)]
    assert charts[0].get("aria-label") == "Latency by percentile"
    assert charts[0].find("g/path").get("d").count("L") == 40


def test_own_server_has_its_cpu_time_reported():
    report = json.loads(fovea("load", tiny(), "--devices", "cpu", "--json", *BRIEF).stdout)
    assert report["server_cpu_cores"] > 0
    assert report["tester_cpu_cores"] > 0


def test_terminal_shows_live_figures_and_an_interrupt_still_reports(server):
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    arguments = command(server, tiny(), "--rate", 10, duration=1000)
    with (
        open(screen, "rb", buffering=0) as shown,  # noqa: PTH123
        open(terminal, "wb") as stderr,  # noqa: PTH123
        running(*arguments, stderr=stderr, env={"TERM": "xterm"}) as process,
    ):
        wait_until(lambda: re.search(rb"Latency +p50", shown.read() or b""))
        process.terminate()
        run = finish(process, -signal.SIGTERM)
    assert "open loop, 10.0 images/s, interrupted" in run.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--rate", 1, "--concurrency", 1], 2, "excludes"),
        (["--rate", "nan"], 2, "--rate takes a number"),
        (["--concurrency", 0], 2, "--concurrency takes a number"),
        (["--concurrency", 1, "--connections", 2], 2, "need a --concurrency of at least 2"),
        (["--layers", 99], 2, "layers"),
        (["missing.png"], 1, "missing.png: No such file"),
        (["--html", "no/r.html"], 1, "cannot write no/r.html"),
    ],
)
def test_mistake_ends_the_test_before_it_starts(server, arguments, status, words):
    run = fovea(*command(server, tiny(), *arguments, duration=1000), status=status)
    assert words in run.stderr
    assert run.stdout == ""
