"""One image at a time: its forms, the options, and what comes back."""

import io
import pickle
import re
import typing
from pathlib import Path

import cv2
import fovea
import numpy as np
import PIL.Image
import pytest
from api import encode, texture
from fovea import _options
from fovea.v1 import error_pb2, match_pb2, options_pb2
from servers import BIN
from user import ROOT, assert_same, fails, run

GREY = texture(120, 90)
RGB = np.dstack([texture(120, 90, seed) for seed in (1, 2, 3)])


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        ({"max_features": 9, "root": True}, "--max-features 9 --root"),
        ({"descriptor_type": "float32", "sigma": 2}, "--descriptor-type float32 --sigma 2"),
        ({"detect_only": True}, "--detect-only"),
        ({"preset": "lightglue"}, "--preset lightglue"),
        ({"contrast_threshold": 1, "min_features": 20}, "--contrast-threshold 1 --min-features 20"),
        (
            {"algorithm": "freak", "fast_levels": 2, "octaves": 3},
            "--algorithm freak --fast-levels 2 --octaves 3",
        ),
        (
            {"algorithm": "freak", "detector": "sift", "detector_octaves": 2, "layers": 4},
            "--algorithm freak --detector sift --detector-octaves 2 --layers 4",
        ),
        pytest.param(
            {"algorithm": "surf", "extended": True},
            "--algorithm surf --extended",
            marks=pytest.mark.surf,
        ),
    ],
    ids=str,
)
def test_features_and_their_file_equal_the_command_lines(client, cli, options, flags):
    Path("a.png").write_bytes(encode(GREY))
    cli("a.png", *flags.split())
    features = client.extract("a.png", **options)
    assert_same(features, fovea.load("out/a.png.npz"))

    features.save("ours")
    assert_same(fovea.load("ours"), features)
    with np.load("ours") as ours, np.load("out/a.png.npz") as theirs:
        assert set(ours) == set(theirs)
        for name in set(ours) - {"metadata"}:
            np.testing.assert_array_equal(ours[name], theirs[name], strict=True)


def test_affine_frames_go_with_their_keypoints(client, cli):
    Path("a.png").write_bytes(encode(GREY))
    cli("a.png", "--affine")
    features = client.extract(GREY, affine=True)
    assert_same(features, fovea.load("out/a.png.npz"))
    assert np.linalg.det(features.affine) == pytest.approx(features.keypoints[:, 2] ** 2 / 4, 1e-3)
    features[::2].save("half.npz")
    assert np.array_equal(fovea.load("half.npz").affine, features.affine[::2])
    assert client.extract(GREY * 0, affine=True).affine.shape == (0, 2, 2)


def test_command_line_describes_the_keypoints_of_our_file(client, cli):
    Path("a.png").write_bytes(encode(GREY))
    found = client.extract(GREY, detect_only=True)[::3]
    found.save("points.npz")
    cli("a.png", "--keypoints", "points.npz")
    assert_same(client.extract(GREY, keypoints=found), fovea.load("out/a.png.npz"))


def test_every_form_of_a_grey_image_gives_the_same_features(client):
    Path("é 'a'.png").write_bytes(png := encode(GREY))
    deep = GREY.astype(np.uint16) * 257
    forms = ["é 'a'.png", Path("é 'a'.png"), bytearray(png), memoryview(png), GREY, GREY[..., None]]
    forms += [np.asfortranarray(GREY), np.repeat(GREY, 2, axis=1)[:, ::2], GREY[::-1].copy()[::-1]]
    forms += [deep, deep.astype(">u2"), GREY / 255, np.dstack([GREY, 255 - GREY])]
    pil = PIL.Image.fromarray(GREY)
    forms += [pil, *map(pil.convert, ["P", "LA", "CMYK"]), PIL.Image.open(io.BytesIO(png))]
    forms += [PIL.Image.fromarray(deep), PIL.Image.fromarray(deep.astype(np.int32))]
    expected = client.extract(png)
    for form in forms:
        assert_same(client.extract(form), expected)


def test_colour_is_rgb_unless_said_otherwise(client):
    bgr, alpha = RGB[..., ::-1], GREY // 2
    expected = client.extract(cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY))
    for image in (RGB, np.dstack([RGB, alpha])):
        assert_same(client.extract(image), expected)
    for image in (bgr, np.dstack([bgr, alpha]), PIL.Image.fromarray(RGB)):
        assert_same(client.extract(image, channel_order="bgr"), expected)
    assert not np.array_equal(client.extract(bgr).keypoints, expected.keypoints)


def test_deep_colour_keeps_its_precision(client):
    bgr = RGB.astype(np.uint16) * 250 + GREY[..., None]
    expected = client.extract(encode(bgr), max_features=20)
    assert_same(client.extract(bgr, channel_order="bgr", max_features=20), expected)
    floats = client.extract(bgr[..., ::-1] / 65535, max_features=20)
    assert floats.keypoints == pytest.approx(expected.keypoints, abs=0.02)


def test_mask_may_take_any_form(client):
    mask = np.zeros_like(GREY)
    mask[:, :60] = 1
    expected = client.extract(GREY, mask=encode(mask))
    assert expected.xy[:, 0].max() < 60 < client.extract(GREY).xy[:, 0].max()
    blue = np.dstack([0 * mask, 0 * mask, mask, 0 * mask + 255])
    for form in (mask, mask > 0, mask * np.int64(256), mask / 1e3, blue, PIL.Image.fromarray(blue)):
        assert_same(client.extract(GREY, mask=form), expected)


def test_a_mask_may_be_in_the_alpha_channel(client):
    alpha = np.zeros_like(GREY)
    alpha[:, 60:] = 255
    expected = client.extract(GREY, mask=alpha)
    cutout = np.dstack([GREY, GREY, GREY // 128 * 100, alpha])
    keyed = PIL.Image.fromarray(255 - alpha // 2)
    keyed.info["transparency"] = 255
    for form in (cutout, cutout / 255, cutout[..., ::3], PIL.Image.fromarray(cutout), keyed):
        assert_same(client.extract(GREY, mask=form), expected)


def test_supplied_keypoints_may_take_any_form(client):
    found = client.extract(GREY, preset="opencv")
    for form in (found, found.to_cv2()):
        again = client.extract(GREY, keypoints=form, preset="opencv")
        assert np.array_equal(again.descriptors, found.descriptors)
        assert np.array_equal(again.octave, found.octave)
    rows = [[60, 40, 8], [-5, 0, 8], [30, 30, 4]]
    for form in (rows, np.array(rows), [cv2.KeyPoint(*row) for row in rows]):
        assert client.extract(GREY, keypoints=form).source_index.tolist() == [0, 2]
    assert client.extract(GREY, keypoints=[]).source_index.shape == (0,)


def test_octaves_of_another_scale_space_are_not_taken_for_levels(client):
    for other in ({"algorithm": "freak"}, {"layers": 5}, {"max_size": 60}):
        found = client.extract(GREY, **other)
        by_size = client.extract(GREY, keypoints=found.keypoints)
        assert_same(client.extract(GREY, keypoints=found), by_size)


def test_octaves_of_another_scale_space_than_a_presets_are_not_taken_for_levels(client):
    wide = texture(1100, 40)
    for image, detecting, describing in (
        (wide, {}, {"preset": "lightglue"}),
        (GREY, {"preset": "accurate"}, {}),
        (GREY, {}, {"preset": "accurate"}),
    ):
        found = client.extract(image, max_features=20, detect_only=True, **detecting)
        by_size = client.extract(image, keypoints=found.keypoints, **describing)
        assert_same(client.extract(image, keypoints=found, **describing), by_size)


def test_image_and_mask_beyond_a_message_go_in_chunks(client, start_server):
    large = texture(400, 300)
    arguments = {"mask": large > 100, "max_size": 100}
    with fovea.Client(start_server("--max-message-size", "64KiB").address) as small:
        assert_same(small.extract(large, **arguments), client.extract(large, **arguments))
        too_many = fovea.Request(GREY, keypoints=np.ones((6000, 3)))
        first, second = small.extract_many([too_many, large], **arguments)
        assert "supply fewer keypoints" in str(first.error)
        assert_same(second.features, client.extract(large, **arguments))


def test_result_of_several_chunks_is_whole_and_writable(client):
    rows = np.random.default_rng(1).uniform((0, 0, 1), (119, 89, 1.5), (4000, 3))
    features = client.extract(GREY, keypoints=rows, descriptor_type="float32")
    assert features.descriptors.nbytes > 1 << 20
    assert features.source_index.tolist() == list(range(4000))
    last = client.extract(GREY, keypoints=rows[-5:], descriptor_type="float32")
    assert np.array_equal(features.descriptors[-5:], last.descriptors)
    assert features.keypoints.flags.writeable
    assert features.descriptors.flags.writeable


def test_blank_image_has_no_rows_and_says_why(client, caplog):
    features = client.extract(GREY * 0)
    assert (features.keypoints.shape, features.descriptors.shape) == ((0, 5), (0, 128))
    assert "blank" in features.warnings[0]
    assert caplog.messages == [f"image 0: {features.warnings[0]}"]
    assert features.device
    assert features.timings["compute"] > 0
    features.save("a.npz")
    assert fovea.load("a.npz").to_cv2() == ()


@pytest.mark.parametrize(
    ("image", "arguments", "reason", "words"),
    [
        ("none.jpg", {}, "INVALID_IMAGE", "cannot read none.jpg: No such file"),
        (b"", {}, "INVALID_IMAGE", "empty"),
        (b"<html></html>", {}, "UNSUPPORTED_FORMAT", "HTML"),
        (None, {}, "INVALID_IMAGE", "not NoneType"),
        (RGB.T, {}, "INVALID_IMAGE", r"shape \(3, 120, 90\)"),
        (GREY[:0], {}, "INVALID_IMAGE", r"shape \(0, 120\)"),
        (GREY.astype(int), {}, "INVALID_IMAGE", "holds int64"),
        (PIL.Image.open(io.BytesIO(encode(GREY)[:999])), {}, "INVALID_IMAGE", "truncated"),
        (GREY, {"mask": GREY.T}, "INVALID_MASK", "90x120"),
        (GREY, {"mask": b""}, "INVALID_MASK", "empty"),
        (GREY, {"keypoints": [[1, 2]]}, "INVALID_KEYPOINTS", "x, y, size"),
        (GREY, {"keypoints": "a.npz"}, "INVALID_KEYPOINTS", "must be an array"),
        (GREY, {"keypoints": [[1, 2, np.nan]]}, "INVALID_KEYPOINTS", "finite"),
        (GREY, {"channel_order": "BRG"}, "INVALID_OPTION", "rgb or bgr"),
        (GREY, {"algorithm": "akaze"}, "INVALID_OPTION", "one of sift, surf, freak"),
        (GREY, {"extended": True}, "INVALID_OPTION", 'does not apply to algorithm="sift"'),
        (GREY, {"detector": "fast"}, "INVALID_OPTION", "detector does not apply"),
        (GREY, {"max_features": -1}, "INVALID_OPTION", "max_features cannot be -1"),
        (GREY, {"layers": 99}, "INVALID_OPTION", "layers is 99"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(client, image, arguments, reason, words):
    with fails(reason, words) as caught:
        client.extract(image, **arguments)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.reason, str(copy)) == (caught.value.reason, str(caught.value))


def test_unknown_option_is_refused_before_anything_is_sent(client):
    with pytest.raises(TypeError, match="unknown option nfeatures"):
        client.extract_many([], nfeatures=1)


def test_broken_feature_file_is_refused_and_a_failed_save_leaves_nothing(client):
    features = client.extract(GREY)
    features.save("a.npz")
    Path("cut.npz").write_bytes(Path("a.npz").read_bytes()[:2000])
    np.savez("newer.npz", **dict(np.load("a.npz")) | {"format_version": 2})
    np.savez("short.npz", **dict(np.load("a.npz")) | {"octave": np.int32([1])})
    np.savez("other.npz", keypoints=features.keypoints)
    faults = {"cut": "truncated", "newer": "is 2", "short": "`octave`", "other": "no array named"}
    for name, words in faults.items():
        with fails("INVALID_KEYPOINTS", f"{name}.npz.*{words}"):
            fovea.load(f"{name}.npz")

    Path("out/taken").mkdir(parents=True)
    with pytest.raises(IsADirectoryError, match="out/taken"):
        features.save("out/taken")
    assert [path.name for path in Path("out").iterdir()] == ["taken"]


def test_lightglue_gets_its_shapes_units_and_root_sift(client):
    plain = client.extract(GREY)
    inputs, n = plain.to_lightglue(), len(plain)
    assert {name: array.shape for name, array in inputs.items()} == {
        "keypoints": (1, n, 2),
        "scales": (1, n),
        "oris": (1, n),
        "keypoint_scores": (1, n),
        "descriptors": (1, n, 128),
        "image_size": (1, 2),
    }
    assert all(array.dtype == np.float32 for array in inputs.values())
    assert inputs["image_size"].tolist() == [[120, 90]]
    point = plain.to_cv2()[3]
    row = [*inputs["keypoints"][0, 3], inputs["scales"][0, 3], inputs["oris"][0, 3]]
    assert row == pytest.approx([*point.pt, point.size / 2, point.angle * np.pi / 180])
    root = np.sqrt(plain.descriptors / plain.descriptors.sum(axis=1, keepdims=True))
    assert inputs["descriptors"][0] == pytest.approx(root, abs=1e-6)
    once = client.extract(GREY, root=True).to_lightglue()["descriptors"][0]
    assert (once * root).sum(axis=1) == pytest.approx(1, abs=0.01)
    with pytest.raises(ValueError, match="SIFT"):
        client.extract(GREY, algorithm="freak").to_lightglue()


@pytest.mark.parametrize("page", ["docs/python.md", "client/python/README.md"])
def test_pages_first_example_runs(server, capsys, page):
    example = re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
    for name in ("a.jpg", "b.jpg"):
        Path(name).write_bytes(encode(GREY, ".jpg"))
    example, found = re.subn(r"[\w.]+:50051", server.address, example)
    assert found == 1
    exec(example, {})
    assert re.match(r"\((\d+), 5\) \(\1, 128\)", capsys.readouterr().out)


def fields_set_in(message):
    for field, value in message.ListFields():
        yield field.full_name
        if field.message_type:
            yield from fields_set_in(value)


def fields_below(descriptor):
    for field in descriptor.fields:
        yield field.full_name
        if field.message_type:
            yield from fields_below(field.message_type)


def whole_pair(keywords):
    options = dict(keywords)
    pair = _options.pair_options({"verify": options.pop("model", True)} | options)
    pair.query = pair.train = "a"
    return pair


@pytest.mark.parametrize(
    ("keywords", "build", "message"),
    [
        (fovea.ExtractOptions, _options.extract_options, options_pb2.ExtractOptions),
        (fovea.MatchOptions, whole_pair, match_pb2.MatchPair),
    ],
)
def test_keywords_reach_every_field_of_the_proto_with_its_type(keywords, build, message):
    hints = typing.get_type_hints(keywords)
    if "verify" in hints:
        _, hints["model"] = typing.get_args(hints.pop("verify"))
    choices = [{}]
    if "algorithm" in hints:
        choices = [{"algorithm": name} for name in typing.get_args(hints["algorithm"])]
        choices += [{"algorithm": "freak", "detector": "sift"}]
    reached = set()
    for keyword, hint in hints.items():
        is_literal = typing.get_origin(hint) is typing.Literal
        samples = {bool: True, int: 2, float: 2, str: "x"}
        for value in typing.get_args(hint) if is_literal else [samples.get(hint, [1])]:
            built = []
            for choice in choices:
                try:
                    built.append(build(choice | {keyword: value}))
                except fovea.Error as error:
                    refusal = str(error)
            assert built, refusal
            reached.update(*map(fields_set_in, built))
    assert reached == set(fields_below(message.DESCRIPTOR))

    for name in reached:
        field = message.DESCRIPTOR.file.pool.FindFieldByName(name)
        plain = {field.TYPE_BOOL: bool, field.TYPE_DOUBLE: float, field.TYPE_UINT32: int}
        if field.enum_type:
            named = (
                len(field.enum_type.values) - 1 - 2 * (field.name == "descriptor_type")
            )  # Not SIFT's.
            assert len(typing.get_args(hints[field.name])) == named, name
        elif field.name in hints and field.type in plain and not field.is_repeated:
            is_shared = name.endswith("OrbOptions.edge_threshold")  # SIFT's is a float.
            assert hints[field.name] is (float if is_shared else plain[field.type]), name


def test_keywords_are_the_command_lines_flags():
    flags = re.findall(r"--([a-z-]+)", run(BIN / "fovea", "extract", "--help").stdout)
    assert {name.replace("_", "-") for name in fovea.ExtractOptions.__annotations__} <= set(flags)


def test_reasons_and_version_are_the_servers(client):
    reasons = {f"ERROR_REASON_{reason.name}": reason.value for reason in fovea.Reason}
    assert reasons == dict(error_pb2.ErrorReason.items()[1:])
    assert client.capabilities().version == fovea.__version__
