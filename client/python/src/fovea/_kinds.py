"""The kind of the descriptors in a file or an answer of release 0.1, which did not state it."""

from collections.abc import Iterable, Iterator
from typing import Any


def kind_and_distance(metadata: dict[str, Any]) -> dict[str, str]:
    """The two keys of a feature file's metadata, as its algorithm and options decide them."""
    algorithm, options = metadata.get("algorithm"), metadata.get("options", {})
    if algorithm not in _NAMES or options.get("detect_only"):
        return {}
    base, *variants = _NAMES[algorithm](options.get(algorithm, {}))
    return {
        "descriptor_kind": f"{base} ({', '.join(variants)})" if variants else base,
        "distance": "hamming" if algorithm == "freak" else "l2",
    }


def _sift(options: dict[str, Any]) -> Iterator[str]:
    yield "RootSIFT" if options.get("root") else "SIFT"
    if options.get("dsp"):
        least, most = options.get("dsp_min_scale", 1 / 6), options.get("dsp_max_scale", 3)
        yield f"DSP {least:.2g} to {most:.2g}"
    yield from filter(options.get, ["affine", "upright"])


def _surf(options: dict[str, Any]) -> Iterator[str]:
    yield "extended SURF" if options.get("extended") else "SURF"
    yield from filter(options.get, ["upright"])


def _freak(options: dict[str, Any]) -> Iterator[str]:
    yield "FREAK"
    if pairs := options.get("pairs"):
        yield f"with the pairs {_checksum(pairs):08x}"
    if (scale := options.get("pattern_scale", 22)) != 22:
        yield f"pattern scale {scale:.3g}"
    if not options.get("normalize_scale", True):
        yield "fixed scale"
    if not options.get("normalize_orientation", True):
        yield "upright"


def _checksum(numbers: Iterable[int]) -> int:
    """FNV-1a, a number at a time."""
    total = 0x811C9DC5
    for number in numbers:
        total = (total ^ number) * 0x01000193 & 0xFFFFFFFF
    return total


_NAMES = {"sift": _sift, "surf": _surf, "freak": _freak}
