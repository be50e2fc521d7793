"""fovea extract: its inputs, options, files and messages."""

import json
import os
import pty
import re
from pathlib import Path

import api
import cv2
import numpy as np
import pytest
from cli import Gate, files_in, finish, fovea, load, photo, running
from servers import wait_until


def test_file_has_the_documented_arrays_with_the_servers_values(extract, server):
    image = photo("a.png")
    run = extract(image)

    expected = api.extract(server.stub, api.request(image.read_bytes()))
    count = expected.header.feature_count
    assert count > 20
    arrays = load("out/a.png.npz")
    metadata = json.loads(str(arrays.pop("metadata")))
    wanted = {
        "keypoints": expected.keypoints,
        "octave": expected.octaves,
        "class_id": expected.class_ids,
        "descriptors": expected.descriptors,
        "image_size": np.array([120, 90], np.int32),
        "format_version": np.int32(1),
    }
    assert arrays.keys() == wanted.keys()
    for name, values in wanted.items():
        np.testing.assert_array_equal(arrays[name], values, strict=True)
    assert metadata["algorithm"] == "sift"
    assert metadata["options"]["sift"]["contrast_threshold"] == 0.04
    assert metadata["exif_orientation"] == 1
    assert fovea("--version").stdout == f"fovea {metadata['version']}\n"
    assert re.fullmatch(rf"Wrote {count} features of 1 image to out in \S+ s on .+\.\n", run.stdout)
    assert run.stderr == ""


def test_bytes_do_not_depend_on_the_run_or_the_time_zone(extract):
    extract(photo("a.png"), output="first", env={"TZ": "WEST+11"})
    extract(photo("b.png"), output="second", env={"TZ": "EAST-14"})
    first = Path("first/a.png.npz").read_bytes()
    assert first == Path("second/b.png.npz").read_bytes()
    assert first[12:14] == b"\x21\x00"  # The first entry's date: 1 January 1980.


def test_flags_reach_the_server_and_override_the_preset(extract):
    flags = "--preset opencv --no-opencv-conventions --max-features 9 --layers 4 --sigma 1.5 --root"
    extract(photo("a.png"), *flags.split(), "--descriptor-type", "float32", "--format", "npz")
    arrays = load("out/a.png.npz")
    options = json.loads(str(arrays["metadata"]))["options"]
    assert options["opencv_conventions"] is False
    assert {"layers": 4, "sigma": 1.5, "root": True}.items() <= options["sift"].items()
    assert (arrays["descriptors"].dtype, arrays["descriptors"].shape) == (np.float32, (9, 128))


def test_preset_applies(extract):
    extract(photo("a.png"), "--preset", "opencv")
    assert json.loads(str(load("out/a.png.npz")["metadata"]))["options"]["opencv_conventions"]


def test_freak_takes_its_pairs_from_a_file(extract):
    Path("pairs.txt").write_text("".join(f"{n}, {n + 1}\r\n" for n in range(0, 512, 2)))
    flags = "--algorithm freak --pairs pairs.txt --fast-threshold 10 --max-features 9"
    extract(photo("a.png", size=(200, 150)), *flags.split())
    arrays = load("out/a.png.npz")
    metadata = json.loads(str(arrays["metadata"]))
    assert metadata["algorithm"] == "freak"
    assert metadata["options"]["freak"]["pairs"] == list(range(512))
    assert (arrays["descriptors"].dtype, arrays["descriptors"].shape) == (np.uint8, (9, 64))


def test_detect_only_and_blank_images_give_empty_arrays(extract):
    cv2.imwrite("blank.png", np.zeros((40, 40), np.uint8))
    extract("blank.png")
    extract(photo("a.png"), "--detect-only", "--max-features", 5)
    assert load("out/blank.png.npz")["keypoints"].shape == (0, 5)
    assert load("out/blank.png.npz")["descriptors"].shape == (0, 128)
    assert load("out/a.png.npz")["descriptors"].shape == (5, 0)


def test_mask_excludes_its_black_part(extract):
    mask = np.zeros((90, 120), np.uint8)
    mask[:, 60:] = 255
    cv2.imwrite("mask.png", mask)
    extract(photo("a.png"), "--mask", "mask.png")
    assert load("out/a.png.npz")["keypoints"][:, 0].min() >= 59.5


def test_folder_is_searched_for_images_that_are_not_hidden(extract):
    odd_names = ['it\'s "é" 猫.png', os.fsdecode(b"latin-\xe9.png")]
    found = ["a.png", "deep/er/B.JPG", *odd_names]
    for name in [*found, ".hidden.png", ".git/c.png", "notes.txt"]:
        photo(f"in/{name}", size=(32, 32))
    photo("elsewhere/d.png", size=(32, 32))
    Path("in/linked").symlink_to("../elsewhere")
    Path("in/deep/cycle").symlink_to("..")

    extract("in/", photo("other/.named", size=(32, 32)))
    assert files_in("out") == sorted(f"{name}.npz" for name in [*found, "linked/d.png", ".named"])


def test_broken_files_fail_alone_by_name_and_cause(extract):
    photo("in/good.png")
    jpeg = api.encode(api.texture(), ".jpg")
    Path("in/empty.jpg").touch()
    Path("in/cut.jpg").write_bytes(jpeg[: len(jpeg) // 2])
    Path("in/page.jpg").write_text("<!DOCTYPE html><html>Not found</html>")
    Path("in/dangling.jpg").symlink_to("nowhere")
    os.mkfifo("in/pipe.jpg")
    with Path("in/huge.jpg").open("wb") as sparse:
        sparse.truncate(300 << 20)
    Path("none").mkdir()

    run = extract("in", "missing\x1b[2J.jpg", "none", status=1)
    causes = dict(line.split(": ", 2)[1:] for line in run.stderr.splitlines())
    expected = {
        "in/empty.jpg": "empty",
        "in/cut.jpg": "truncated",
        "in/page.jpg": "HTML",
        "in/dangling.jpg": "No such file",
        "in/pipe.jpg": "not a regular file",
        "in/huge.jpg": "larger than the limit",
        r"missing\x1b[2J.jpg": "No such file",
        "none": "no images",
    }
    assert causes.keys() == expected.keys()
    for name, cause in expected.items():
        assert cause in causes[name]
    assert files_in("out") == ["good.png.npz"]
    assert run.stdout.endswith("; 8 failed.\n")


def test_servers_warning_is_shown_with_the_files_name(extract):
    cv2.imwrite("dim.png", api.texture().astype(np.uint16))
    assert re.fullmatch(r"fovea: warning: dim\.png: .*stretch.*\n", extract("dim.png").stderr)


def test_image_over_the_message_limit_goes_in_chunks(extract, start_server):
    assert photo("a.png").stat().st_size > 4096
    strict = start_server("--max-message-size", 1024)
    fovea("extract", "a.png", "--mask", "a.png", "-o", "chunked", "--server", strict.address)
    extract("a.png", "--mask", "a.png")
    assert Path("chunked/a.png.npz").read_bytes() == Path("out/a.png.npz").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--nonsense", "not expected"),
        ("--hessian-threshold 400", "does not apply to --algorithm sift"),
        ("--algorithm surf --detector fast", "does not apply to --algorithm surf"),
        ("--algorithm freak --pairs a.png", "--pairs takes"),
        ("--upright --no-upright", "not both"),
        ("--upsample=false", "upsample"),
        ("--layers 99", "from 1 to 16"),
        ("--sigma nan", "sigma is nan"),
        ("--preset best", "choose from: opencv"),
        ("--format csv", "takes one of npz, colmap"),
        ("--devices cpu", "excludes"),
        ("--timeout 0", "--timeout takes"),
        ("--tls-cert c.pem", "--tls-key"),
        ("other/a.png", "a.png and other/a.png would share"),
    ],
)
def test_wrong_usage_is_one_line_and_status_2(extract, arguments, complaint):
    photo("other/a.png")
    run = extract(photo("a.png"), photo("b.png"), *arguments.split(), status=2)
    assert complaint in run.stderr
    assert len(run.stderr.splitlines()) == 1
    assert (run.stdout, files_in("out")) == ("", [])


@pytest.mark.parametrize("address", ["http://{}", "127.0.0.1", "unix:"])
def test_malformed_address_is_wrong_usage(server, address):
    run = fovea("devices", "--server", address.format(server.address), status=2)
    assert "give HOST:PORT or unix:PATH" in run.stderr


def test_empty_value_does_not_pass_for_an_absent_flag(extract):
    assert "--mask: the value is empty" in extract(photo("a.png"), "--mask", "", status=2).stderr


def test_output_that_cannot_be_a_folder_is_one_error(extract):
    run = extract(photo("a.png"), photo("b.png"), output="a.png/out", status=1)
    assert run.stderr == "fovea: cannot create the folder a.png/out: Not a directory\n"


def test_terminal_shows_a_progress_bar_and_clears_it(server):
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    gate = Gate("b.png")
    arguments = ["extract", photo("a.png"), gate, "-o", "out", "--server", server.address]
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:  # noqa: PTH123
        with running(*arguments, stderr=stderr, env={"TERM": "xterm"}) as process:
            with gate.reached():
                wait_until(lambda: re.search(rb"\[#+-+\] 1/2 .*images/s", shown.read() or b""))
            finish(process)
        wait_until(lambda: (shown.read() or b"").endswith(b"\r\x1b[K"))


def test_quiet_prints_nothing(extract):
    run = extract(photo("a.png"), "--quiet")
    assert (run.stdout, run.stderr, files_in("out")) == ("", "", ["a.png.npz"])
