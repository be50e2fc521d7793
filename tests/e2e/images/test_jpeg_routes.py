"""A caller cannot tell whether the device or libjpeg-turbo decoded a JPEG."""

import api
import numpy as np
import pytest
import specimens
from servers import PATIENCE_S, Server

METRIC = "fovea_jpeg_decodes_total"
GREY = api.texture(163, 121)
COLOUR = np.dstack([GREY, np.roll(GREY, 3, 0), np.roll(GREY, 5, 1)])


def jpeg(pixels=COLOUR, **style):
    return specimens.pillow(pixels, "JPEG", **style)


PHOTO = jpeg(quality=90)
CUT = PHOTO[: len(PHOTO) // 2]
MASK = np.tri(*GREY.shape, dtype=np.uint8)
KEYPOINTS = api.supplied([[40, 50, 6], [100.5, 70, 12]])


def with_huge_quantisers():
    at = PHOTO.index(b"\xff\xdb") + 5
    return PHOTO[:at] + b"\xfe" * 64 + PHOTO[at + 64 :]


@pytest.fixture(scope="module")
def on_device():
    with Server("--lazy", "--jpeg-decoder", "device") as started:
        yield started


def seen(answer):
    """All of a Result or Failure but its times."""
    if isinstance(answer, api.Result):
        answer.header.ClearField("timings")
        return answer.header, answer.chunks
    return answer


def answers(server, requests):
    messages = [api.whole(str(i), request) for i, request in enumerate(requests)]
    return {name: seen(answer) for name, answer in api.batch(server.stub, messages).items()}


CASES = {
    "colour": (api.request(PHOTO), ""),
    "grey": (api.request(jpeg(GREY, optimize=True)), ""),
    "restarts": (api.request(jpeg(subsampling=1, restart_marker_blocks=3)), ""),
    "turned": (api.request(specimens.oriented(COLOUR, "JPEG", 6)), ""),
    "stored": (api.request(specimens.oriented(COLOUR, "JPEG", 6), stored_pixels=True), ""),
    "reduced": (api.request(specimens.oriented(COLOUR, "JPEG", 7), max_size=70), ""),
    "masked": (api.request(PHOTO, mask=MASK), ""),
    "supplied": (api.request(PHOTO, keypoints=KEYPOINTS), ""),
    "too few": (api.request(PHOTO, min_features=100_000), ""),
    "progressive": (api.request(jpeg(progressive=True)), "coding"),
    "rgb": (api.request(jpeg(keep_rgb=True, subsampling=0)), "colour"),
    "stretched": (api.request(PHOTO, stretch_contrast=True), "stretch_contrast"),
    "truncated": (api.request(CUT), "damaged"),
    "wild": (api.request(with_huge_quantisers(), mask=MASK), "out_of_range"),
    "blank": (api.request(jpeg(GREY * 0)), "faint"),
    "faint": (api.request(jpeg(GREY // 20), keypoints=KEYPOINTS), "faint"),
    "both broken": (api.request(CUT, mask=api.encode(GREY)[:-999]), "error"),
}


@pytest.mark.parametrize("name", CASES)
def test_both_routes_give_the_same_answer(server, on_device, name):
    request, reason = CASES[name]
    route = {"decoder": "host" if reason else "device", "reason": reason}
    before, all_before = on_device.metric(METRIC, **route), on_device.metric(METRIC)
    assert answers(on_device, [request]) == answers(server, [request])
    assert on_device.metric(METRIC, **route) == before + 1
    assert on_device.metric(METRIC) == all_before + 1


def test_a_stream_of_sound_and_damaged_files_gets_the_same_answers(server, on_device):
    random = np.random.default_rng(1)
    requests = [request for request, _ in CASES.values()]
    for _ in range(30):
        file = bytearray(PHOTO)
        file[random.integers(len(file))] ^= 1 << random.integers(8)
        requests.append(api.request(bytes(file)))
    assert answers(on_device, requests) == answers(server, requests)
    on_device.wait_for("fovea_host_reserved_bytes", 0)


def test_files_of_different_sizes_share_launches_and_answer_as_alone(server, start_server, faults):
    files = [
        PHOTO,
        jpeg(api.texture(90, 170)),
        CUT,
        specimens.oriented(api.texture(400, 230), "JPEG", 6),
        api.encode(api.texture(61, 47)),
        jpeg(api.texture(9, 3)),
    ]
    requests = [api.request(file, max_size=170) for file in files]
    own = start_server("--jpeg-decoder", "device", "--batch-pixels", "1M", env=faults.env())
    faults.set("hold.0")
    first = own.stub.Extract(api.request(PHOTO), timeout=PATIENCE_S)
    faults.wait_until_held()
    messages = [api.whole(str(i), request) for i, request in enumerate(requests)]
    with api.OpenBatch(own.stub, *messages) as stream:
        own.wait_for("fovea_queue_depth", len(files), stage="compute")
        faults.clear("hold.0")
        stream.end()
        together = {name: seen(answer) for name, answer in stream.answers}
    api.read_result(first)
    assert own.metric("fovea_device_batches_total") == 2
    assert together == answers(server, requests)


def test_the_host_decodes_for_a_cpu_or_when_told_to(start_server):
    for setting, reason in (("auto", "no_gpu"), ("host", "setting")):
        server = start_server("--jpeg-decoder", setting)
        api.extract(server.stub, api.request(PHOTO))
        api.extract(server.stub, api.request(api.encode(GREY)))
        assert server.metric(METRIC) == server.metric(METRIC, decoder="host", reason=reason) == 1


def test_the_decoders_memory_never_gets_an_image_refused(start_server):
    large = jpeg(api.texture(2400, 1800), quality=95)
    server = start_server("--jpeg-decoder", "device", "--device-memory", "6MiB")
    assert api.extract(server.stub, api.request(large, max_size=100)).header.feature_count > 0
    assert server.metric(METRIC, decoder="host", reason="error") == 1


def test_the_self_test_passes_with_the_decoder():
    with Server("--jpeg-decoder", "device") as server:
        assert api.extract(server.stub, api.request(PHOTO)).header.feature_count > 0
        assert server.metric(METRIC, decoder="device") == 1
