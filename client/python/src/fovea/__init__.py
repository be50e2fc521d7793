"""The client of fovea: image features, their matching and verification.

>>> with fovea.Client("host:50051") as client:  # Or fovea.local().
...     features = client.extract("a.jpg", max_features=1000)
"""

from ._async_client import AsyncClient
from ._bf_matcher import BFMatcher, BFMatcher_create
from ._client import Client, local
from ._errors import Error, Reason
from ._features import Features, load
from ._inputs import Request
from ._local_server import LocalServer
from ._match_files import StoredPair, load_matches
from ._opencv import Feature2D, FREAK_create, ORB_create, SIFT_create, SURF_create
from ._options import ExtractOptions, MatchOptions
from ._results import ExtractResult, GeometryKind, Matches, MatchResult, TwoViewGeometry
from ._sets import Camera, MatchSet
from ._settings import Retry, Tls
from ._stitching import computeImageFeatures, computeImageFeatures2
from ._version import __version__

__all__ = [
    "AsyncClient",
    "BFMatcher",
    "BFMatcher_create",
    "Camera",
    "Client",
    "Error",
    "ExtractOptions",
    "ExtractResult",
    "FREAK_create",
    "Feature2D",
    "Features",
    "GeometryKind",
    "LocalServer",
    "MatchOptions",
    "MatchResult",
    "MatchSet",
    "Matches",
    "ORB_create",
    "Reason",
    "Request",
    "Retry",
    "SIFT_create",
    "SURF_create",
    "StoredPair",
    "Tls",
    "TwoViewGeometry",
    "__version__",
    "computeImageFeatures",
    "computeImageFeatures2",
    "load",
    "load_matches",
    "local",
]
