"""Extract, GetCapabilities, health and reflection."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from api import batch, capabilities, encode, extract, refusal, request, supplied, texture, whole
from fovea.v1 import capabilities_pb2
from google.protobuf import descriptor_pb2
from standard_services import describe_symbol, health, list_services


def test_gives_opencvs_features(server):
    pixels = texture()
    result = extract(server.stub, request(encode(pixels), preset="opencv"))
    points, descriptors = cv2.SIFT_create().detectAndCompute(pixels, None)

    assert len(points) > 100
    assert len(result.keypoints) == pytest.approx(len(points), rel=0.02)
    theirs = np.array([(*point.pt, point.size, point.angle) for point in points])
    apart = np.abs(result.keypoints[:, None, :4] - theirs).max(axis=2)
    nearest = apart.argmin(axis=1)
    same = apart.min(axis=1) < 0.1
    same &= np.abs(result.descriptors - descriptors[nearest]).max(axis=1) <= 2
    assert same.mean() >= 0.98


def test_header_says_what_happened(server):
    everything = extract(server.stub, request(texture()))
    header = extract(server.stub, request(encode(texture()), max_features=7)).header
    described = capabilities(server.stub)

    assert (header.width, header.height, header.exif_orientation) == (200, 150, 1)
    assert (header.feature_count, header.found_count) == (7, everything.header.feature_count)
    assert header.descriptor_length == 128
    assert (header.device, header.version) == (described.devices[0].name, described.version)
    assert header.timings.decode.ToNanoseconds() > 0
    assert header.timings.queue.ToNanoseconds() > 0
    assert header.timings.compute.ToNanoseconds() > 0
    assert header.options.max_features == 7
    assert header.options.sift == described.algorithms[0].defaults.sift


def test_options_in_effect_have_every_field_and_repeat_the_result(server):
    for algorithm in capabilities(server.stub).algorithms:
        first = extract(server.stub, request(texture(), preset="opencv", **{algorithm.name: {}}))
        options = first.header.options
        for message in (options, getattr(options, algorithm.name)):
            optional = [
                f for f in message.DESCRIPTOR.fields if f.has_presence and not f.message_type
            ]
            assert all(message.HasField(field.name) for field in optional)
        again = request(texture())
        again.options.CopyFrom(options)
        assert extract(server.stub, again) == first


def test_explicit_field_overrides_the_preset(server):
    plain = extract(server.stub, request(texture()))
    assert extract(server.stub, request(texture(), preset="opencv")) != plain
    overridden = request(texture(), preset="opencv", opencv_conventions=False)
    assert extract(server.stub, overridden) == plain


def test_raw_pixels_with_padding_give_the_files_features(server):
    padded = request(np.pad(texture(), ((0, 0), (0, 9))))
    padded.image.raw.width, padded.image.raw.stride_bytes = 200, 209
    assert extract(server.stub, padded) == extract(server.stub, request(encode(texture())))


def test_jpeg_gives_the_features_of_its_pixels(server):
    jpeg = encode(texture(), ".jpg")
    pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert extract(server.stub, request(jpeg)) == extract(server.stub, request(pixels))


def test_mask_excludes_keypoints(server):
    mask = np.zeros((150, 200), np.uint8)
    mask[:, 100:] = 1
    x = extract(server.stub, request(texture(), mask=encode(mask))).keypoints[:, 0]
    assert len(x) > 0
    assert x.min() >= 99.5


def test_supplied_keypoints_come_back_with_their_source(server):
    points = supplied([[50, 60, 8], [-500, 0, 8], [120, 70, 5]], class_ids=[7, 8, 9])
    result = extract(server.stub, request(texture(), keypoints=points))
    assert result.source_indices.tolist() == [0, 2]
    assert result.class_ids.tolist() == [7, 9]
    assert result.keypoints[:, :3].tolist() == [[50, 60, 8], [120, 70, 5]]


def test_detect_only_leaves_out_descriptors(server):
    result = extract(server.stub, request(texture(), detect_only=True))
    assert result.descriptors.shape == (result.header.feature_count, 0)
    assert np.array_equal(result.keypoints, extract(server.stub, request(texture())).keypoints)


def test_nothing_found_is_a_header_alone(server):
    result = extract(server.stub, request(np.zeros((40, 40), np.uint8)))
    assert (result.header.feature_count, result.chunks) == (0, [])


@pytest.mark.parametrize("kind", ["DESCRIPTOR_TYPE_UINT8", "DESCRIPTOR_TYPE_FLOAT32"])
def test_large_results_come_in_chunks_of_at_most_a_mebibyte_packed_or_readable(server, kind):
    rows = np.random.default_rng(1).uniform([10, 10, 2], [190, 140, 3], (8000, 3))
    arguments = {"keypoints": supplied(rows), "sift": {"descriptor_type": kind}}
    name = "n" * 4096
    packed = batch(server.stub, [whole(name, request(texture(), **arguments))])[name]
    readable = extract(server.stub, request(texture(), readable=True, **arguments))

    for result in (packed, readable):
        assert len(result.chunks) > 1
        assert max(chunk.ByteSize() for chunk in result.chunks) + len(name) < 1 << 20
    assert np.array_equal(packed.keypoints[:, :3], rows.astype(np.float32))
    listed = [row for chunk in readable.chunks for row in chunk.rows]
    assert [[r.x, r.y, r.size, r.angle, r.response] for r in listed] == packed.keypoints.tolist()
    assert [r.octave for r in listed] == packed.octaves.tolist()
    assert [r.source_index for r in listed] == packed.source_indices.tolist()
    assert [list(r.descriptor_values) for r in listed] == packed.descriptors.tolist()


def test_capabilities_describe_the_server(server):
    described = capabilities(server.stub)
    device = described.devices[0]
    assert (device.kind, device.lanes) == (capabilities_pb2.DEVICE_KIND_CPU, 1)
    assert device.state == capabilities_pb2.DEVICE_STATE_HEALTHY
    assert described.algorithms[0].name == "sift"
    assert described.algorithms[0].defaults.sift.contrast_threshold == 0.04
    assert {"jpeg", "png"} <= set(described.formats)
    assert "opencv" in described.presets


@pytest.mark.parametrize("service", ["", "fovea.v1.FeatureService"])
def test_health_is_serving(server, service):
    assert health(server.channel, service) == "SERVING"


def test_reflection_describes_the_service(server):
    assert {"fovea.v1.FeatureService", "grpc.health.v1.Health"} <= list_services(server.channel)
    file = descriptor_pb2.FileDescriptorProto.FromString(
        describe_symbol(server.channel, "fovea.v1.FeatureService")
    )
    methods = [method.name for method in file.service[0].method]
    assert methods == ["Extract", "ExtractBatch", "Match", "GetCapabilities"]


def test_manuals_python_example_runs(server, tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[3] / "docs/api.md").read_text()
    example = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "photo.jpg").write_bytes(encode(texture(), ".jpg"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    assert "127.0.0.1:50051" in example
    exec(example.replace("127.0.0.1:50051", server.address), {})
    assert capsys.readouterr().out == "(50, 5) (50, 128)\n"


@pytest.mark.parametrize("options", [{"surf": {}}, {"freak": {"surf": {}}}], ids=str)
def test_surf_is_served_if_listed_and_otherwise_unimplemented(server, options):
    message = request(texture(), **options)
    if "surf" in [algorithm.name for algorithm in capabilities(server.stub).algorithms]:
        assert extract(server.stub, message).header.feature_count > 0
    else:
        failure = refusal(server.stub, message)
        assert (failure.code.name, failure.reason) == ("UNIMPLEMENTED", "NOT_BUILT")
        assert "FOVEA_WITH_SURF" in failure.message
