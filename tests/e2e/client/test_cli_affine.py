"""Affine frames, from the engine through the API to a feature file."""

import api
import numpy as np
import pytest
from cli import load, photo


def frames_of(result):
    return np.frombuffer(b"".join(c.affine_frames for c in result.chunks), "<f4").reshape(-1, 2, 2)


@pytest.mark.parametrize("flags", [[], ["--dsp"], ["--detect-only"], ["--max-size", 90]])
def test_file_has_a_frame_of_each_keypoints_size_and_angle(extract, flags):
    extract(photo("a.png"), "--affine", "--max-features", 25, *flags)
    arrays = load("out/a.png.npz")
    frames, (size, angle) = arrays["affine"], arrays["keypoints"][:, 2:4].T
    assert (frames.dtype, frames.shape) == (np.float32, (25, 2, 2))
    np.testing.assert_allclose(np.linalg.det(frames), (size / 2) ** 2, rtol=1e-4)
    turn = np.degrees(np.arctan2(frames[:, 1, 0], frames[:, 0, 0])) - angle
    np.testing.assert_allclose((turn + 180) % 360, 180, atol=0.01)
    assert 1.2 < np.linalg.cond(frames).max() < 4.01


def test_file_has_frames_exactly_when_asked_even_with_no_rows(extract):
    extract(photo("a.png", size=(4, 4)), "--affine")
    assert load("out/a.png.npz")["affine"].shape == (0, 2, 2)
    extract(photo("b.png"), "--dsp")
    assert "affine" not in load("out/b.png.npz")


def test_frames_cross_chunks_of_at_most_a_mebibyte_packed_readable_and_to_a_file(extract, server):
    rows = np.random.default_rng(1).uniform([10, 10, 2], [110, 80, 9], (2000, 3))
    options = {"affine": True, "descriptor_type": "DESCRIPTOR_TYPE_FLOAT32"}
    arguments = {"keypoints": api.supplied(rows), "sift": options}
    packed = api.extract(server.stub, api.request(api.texture(120, 90), **arguments))
    readable = api.extract(
        server.stub, api.request(api.texture(120, 90), readable=True, **arguments)
    )
    for result in (packed, readable):
        assert len(result.chunks) > 1
        assert max(chunk.ByteSize() for chunk in result.chunks) <= 2**20
    spelled = [list(row.affine_frame) for chunk in readable.chunks for row in chunk.rows]
    np.testing.assert_array_equal(frames_of(packed), np.reshape(spelled, (2000, 2, 2)))

    np.savez("given.npz", keypoints=rows)
    flags = ["--affine", "--descriptor-type", "float32", "--keypoints", "given.npz"]
    extract(photo("a.png"), *flags)
    np.testing.assert_array_equal(load("out/a.png.npz")["affine"], frames_of(packed))
