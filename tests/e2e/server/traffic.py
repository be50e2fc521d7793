"""Requests that load one part of the server and little else."""

import numpy as np
from api import request, supplied, texture

SMALL = request(texture(48, 32))

# A result of 2 MB, and a client that buffers little of it.
BULKY = request(
    texture(48, 32),
    keypoints=supplied(np.tile([20, 16, 1], (4000, 1))),
    sift={"descriptor_type": "DESCRIPTOR_TYPE_FLOAT32"},
)
SMALL_WINDOW = [("grpc.http2.bdp_probe", 0)]


def padded(size):
    """SMALL in a request of about this many bytes."""
    message = request(np.pad(texture(48, 32), ((0, 0), (0, size // 32 - 48))))
    message.image.raw.width, message.image.raw.stride_bytes = 48, size // 32
    return message


def checkerboard(side):
    """Pixels with far more keypoints than any photograph."""
    y, x = np.mgrid[:side, :side]
    return ((x // 5 + y // 5) % 2 * 255).astype(np.uint8)
