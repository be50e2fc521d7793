"""Uses the Python package on a.png and b.png, through $SERVER and servers of its own."""

import asyncio
import os
from pathlib import Path

import cv2
import fovea
from fovea.v1 import service_pb2, service_pb2_grpc

retry = fovea.Retry(max_retries=3, first_delay=0.1, max_delay=1, wait_for_server=True)
with fovea.Client(os.environ["SERVER"], timeout=300, retry=retry) as client:
    assert isinstance(client.capabilities(), service_pb2.GetCapabilitiesResponse)
    assert service_pb2_grpc.FeatureServiceStub
    a = client.extract("a.png", max_features=50, selection="response_size", root=True)
    assert (len(a), a.xy.shape, a.descriptors.shape, len(a[:3])) == (50, (50, 2), (50, 128), 3)
    assert a.device
    assert a.warnings == ()
    assert {"decode", "queue", "compute"} <= a.timings.keys()
    assert a.to_cv2()[0].pt == tuple(a.xy[0])
    assert a.to_lightglue()["descriptors"].shape == (1, 50, 128)
    a.save("a.npz")
    assert fovea.load("a.npz").metadata == a.metadata

    images = [fovea.Request(Path("a.png"), mask="b.png", keypoints=a), b"no image"]
    good, bad = client.extract_many(images, root=True, max_in_flight=2)
    assert (good.index, good.source, good.error) == (0, images[0], None)
    assert len(good.features.source_index) > 0
    assert isinstance(bad.error, fovea.Error)
    assert bad.error.reason is fovea.Reason.UNSUPPORTED_FORMAT

    matches = client.match(a, a, ratio=0, mutual=False, max_distance=1)
    assert (matches.indices.shape, matches.distances.max()) == ((50, 2), 0)
    assert matches.to_cv2()[1].trainIdx == 1
    [result] = client.match_many({"a": a}, [("a", "a")], ordered=False)
    assert (result.source, len(result.matches)) == (("a", "a"), 50)

    colour = cv2.imread("a.png")
    assert len(client.extract(colour, channel_order="bgr")) > 50
    sift = fovea.SIFT_create(client=client)
    points, descriptors = sift.detectAndCompute(colour, None)
    assert sift.compute(colour, sift.detect(colour))[1].shape == (len(points), 128)
    assert descriptors.dtype == "float32"
    accessors = {
        sift: "NFeatures NOctaveLayers ContrastThreshold EdgeThreshold Sigma",
        fovea.SURF_create(): "HessianThreshold NOctaves NOctaveLayers Extended Upright",
        fovea.FREAK_create(): "OrientationNormalized ScaleNormalized PatternScale NOctaves",
    }
    for detector, names in accessors.items():
        for name in names.split():
            getattr(detector, f"set{name}")(1)
            assert getattr(detector, f"get{name}")() == 1

with fovea.local(devices="cpu", arguments=["--max-calls", "9"], timeout=300) as client:
    assert client.capabilities().limits.max_calls == 9


async def use(server):
    async with fovea.AsyncClient(server) as client:
        a = await client.extract("a.png")
        [b] = [each.features async for each in client.extract_many(["b.png"])]
        [pair] = [each.matches async for each in client.match_many([a, b], [(0, 1)])]
        assert len(await client.match(a, b)) == len(pair) > 0


with fovea.LocalServer(devices="cpu") as server:
    assert server.address.startswith("unix:")
    assert server.pid > 0
    asyncio.run(use(server))
