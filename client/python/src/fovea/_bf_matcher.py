"""OpenCV's BFMatcher, with its names, so that a script's matching moves over by changing a line."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ._client import Client
from ._dialects import NORM_HAMMING, NORM_HAMMING2, NORM_L2, Mat
from ._errors import Error, Reason
from ._results import Matches
from ._sets import Distance, MatchSet
from ._shared_server import with_shared_server

if TYPE_CHECKING:
    import cv2

_DISTANCES: dict[int, Distance] = {
    NORM_L2: "l2",
    NORM_HAMMING: "hamming",
    NORM_HAMMING2: "hamming2",
}


def _cannot(what: str, cure: str) -> Error:
    return Error(Reason.INVALID_OPTION, f"fovea's BFMatcher {what}; {cure}")


class BFMatcher:
    """As `cv2.BFMatcher`. Without `client`, it uses the same server as `SIFT_create`."""

    def __init__(
        self, normType: int = NORM_L2, crossCheck: bool = False, *, client: Client | None = None
    ) -> None:
        if normType not in _DISTANCES:
            raise _cannot(
                f"has no normType {normType}", "use NORM_L2, NORM_HAMMING or NORM_HAMMING2"
            )
        self._distance, self._mutual = _DISTANCES[normType], bool(crossCheck)
        self._client = client

    @classmethod
    def create(
        cls, normType: int = NORM_L2, crossCheck: bool = False, *, client: Client | None = None
    ) -> BFMatcher:
        return cls(normType, crossCheck, client=client)

    def match(
        self, queryDescriptors: Mat | None, trainDescriptors: Mat | None, mask: None = None
    ) -> tuple[cv2.DMatch, ...]:
        matches = self._find(queryDescriptors, trainDescriptors, mask, second_nearest=False)
        return () if matches is None else matches.to_cv2()

    def knnMatch(
        self,
        queryDescriptors: Mat | None,
        trainDescriptors: Mat | None,
        k: int,
        mask: None = None,
        compactResult: bool = False,
    ) -> tuple[tuple[cv2.DMatch, ...], ...]:
        """For each query row, as many of its `k` nearest as there are."""
        import cv2

        if k not in (1, 2):
            raise _cannot(f"finds 1 or 2 neighbours, not {k}", "use cv2.BFMatcher for more")
        if k == 2 and self._mutual:
            raise _cannot("takes only k=1 with crossCheck", "so does OpenCV's")
        matches = self._find(queryDescriptors, trainDescriptors, mask, second_nearest=k == 2)
        count = 0 if queryDescriptors is None else len(queryDescriptors)
        rows: list[tuple[cv2.DMatch, ...]] = [()] * count
        if matches is not None:
            queries, columns = matches.indices[:, 0].tolist(), [matches.to_cv2()]
            seconds, distances = matches.second_indices, matches.second_distances
            if seconds is not None and distances is not None and (seconds >= 0).all():
                fields = queries, seconds.tolist(), [0] * len(queries), distances.tolist()
                columns.append(tuple(map(cv2.DMatch, *fields)))
            for query, nearest in zip(queries, zip(*columns, strict=True), strict=True):
                rows[query] = nearest
        return tuple(filter(None, rows) if compactResult else rows)

    def isMaskSupported(self) -> bool:
        return False

    def radiusMatch(self, *arguments: object, **keywords: object) -> NoReturn:
        raise _cannot("has no radiusMatch", "use cv2.BFMatcher, or Client.match with max_distance")

    def add(self, descriptors: object) -> NoReturn:
        raise _cannot("keeps no train images", "give each to match, or use Client.match_many")

    def _find(self, query: Any, train: Any, mask: Any, *, second_nearest: bool) -> Matches | None:
        if mask is not None and np.size(mask):
            raise _cannot("takes no mask", "use cv2.BFMatcher for that")
        # An image without features has None for its descriptors in OpenCV 4.
        if any(each is None or getattr(each, "size", 1) == 0 for each in (query, train)):
            return None
        if self._distance == "l2" and _are_bytes(query) and _are_bytes(train):
            query, train = query.astype(np.uint8), train.astype(np.uint8)

        def match(client: Client) -> Matches:
            return client.match(
                MatchSet(query, distance=self._distance),
                MatchSet(train, distance=self._distance),
                ratio=0,
                mutual=self._mutual,
                second_nearest=second_nearest,
            )

        return match(self._client) if self._client else with_shared_server(match)


BFMatcher_create = BFMatcher.create


def _are_bytes(rows: NDArray[Any]) -> bool:
    """SIFT's floats are whole numbers, which as bytes give the same distances many times faster."""
    if not isinstance(rows, np.ndarray) or rows.dtype != np.float32:
        return False
    with np.errstate(invalid="ignore"):
        return np.array_equal(rows.astype(np.uint8), rows)
