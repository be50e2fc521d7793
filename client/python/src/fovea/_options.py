"""Options as keyword arguments, and their messages."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from google.protobuf.message import Message

from ._errors import Error, Reason
from .v1 import match_pb2, options_pb2


class ExtractOptions(TypedDict, total=False):
    """The keyword arguments of `extract`, named as the flags of `fovea extract` are.

    proto/fovea/v1/options.proto gives each one's meaning, range and default.
    """

    algorithm: Literal["sift", "surf", "freak", "orb"]
    preset: str
    max_features: int
    min_features: int
    selection: Literal["strongest", "largest", "response_size", "even"]
    one_per_pixel: bool
    max_size: int
    detect_only: bool
    opencv_conventions: bool
    stored_pixels: bool
    stretch_contrast: bool
    octaves: int
    # SIFT and SURF, also as FREAK's detector
    layers: int
    upright: bool
    # SIFT
    contrast_threshold: float
    edge_threshold: float
    sigma: float
    upsample: bool
    max_orientations: int
    orientation_method: Literal["opencv", "lowe"]
    root: bool
    descriptor_type: Literal["uint8", "float32"]
    dsp: bool
    dsp_scales: int
    dsp_min_scale: float
    dsp_max_scale: float
    affine: bool
    # SURF
    hessian_threshold: float
    extended: bool
    # FREAK
    detector: Literal["fast", "sift", "surf"]
    detector_octaves: int
    fast_threshold: int
    fast_levels: int
    pattern_scale: float
    normalize_orientation: bool
    normalize_scale: bool
    pairs: Sequence[int]
    # ORB, which also takes edge_threshold and fast_threshold
    scale_factor: float
    levels: int
    first_level: int
    wta_k: int
    score_type: Literal["harris", "fast"]
    patch_size: int


class MatchOptions(TypedDict, total=False):
    """The keyword arguments of `match`. match.proto and geometry.proto explain each."""

    ratio: float
    mutual: bool
    max_distance: float
    two_way_ratio: bool
    second_nearest: bool
    verify: bool | Literal["auto", "fundamental", "homography", "essential"]
    # With `verify`
    max_error: float
    confidence: float
    min_inliers: int
    max_trials: int


# Keywords for fields of FREAK's detector whose own names would be unclear.
_OF_DETECTOR = {
    "detector_octaves": "octaves",
    "fast_threshold": "threshold",
    "fast_levels": "levels",
}
# These would have no effect on FREAK's detector.
_OF_DESCRIPTOR = ("root", "descriptor_type", "dsp", "affine", "extended")


def extract_options(keywords: Mapping[str, Any]) -> options_pb2.ExtractOptions:
    given = _without_none(keywords, ExtractOptions.__annotations__)
    options = options_pb2.ExtractOptions()
    levels: list[Message] = [options]  # Then the algorithm's, and FREAK's detector's.
    chosen = []
    for choice in ("algorithm", "detector"):
        if oneof := levels[-1].DESCRIPTOR.oneofs_by_name.get(choice):
            members = [field.name for field in oneof.fields]
            member = _one_of(choice, given.pop(choice, members[0]), members)
            levels.append(getattr(levels[-1], member))
            levels[-1].SetInParent()
            chosen.append(f'{choice}="{member}"')

    for keyword, value in given.items():
        # The first level that has it: the options, the algorithm or its detector.
        names = [keyword, keyword, _OF_DETECTOR.get(keyword, keyword)]
        if keyword.startswith(_OF_DESCRIPTOR) or keyword in _OF_DETECTOR.values():
            names.pop()
        pairs = zip(levels, names, strict=False)
        owners = [(level, name) for level, name in pairs if name in level.DESCRIPTOR.fields_by_name]
        if not owners:
            raise Error(Reason.INVALID_OPTION, f"{keyword} does not apply to {', '.join(chosen)}")
        _set(*owners[0], keyword, value)
    return options


def pair_options(keywords: Mapping[str, Any]) -> match_pb2.MatchPair:
    """A pair without its sets."""
    given, pair = _without_none(keywords, MatchOptions.__annotations__), match_pb2.MatchPair()
    if (model := given.pop("verify", False)) not in (False, "none"):
        _set(pair.verify, "model", "verify", "auto" if model in (True,) else model)
    for keyword, value in given.items():
        if keyword in pair.options.DESCRIPTOR.fields_by_name:
            _set(pair.options, keyword, keyword, value)
        elif pair.HasField("verify"):
            _set(pair.verify, keyword, keyword, value)
        else:
            raise Error(Reason.INVALID_OPTION, f"{keyword} applies only with verify")
    return pair


def _without_none(keywords: Mapping[str, Any], known: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := keywords.keys() - known.keys():
        raise TypeError(f"unknown option {min(unknown)}; the options are {', '.join(known)}")
    return {keyword: value for keyword, value in keywords.items() if value is not None}


def _one_of(keyword: str, value: object, names: Sequence[str]) -> str:
    name = str(value).replace("-", "_")  # As the command line spells it.
    if name not in names:
        message = f"{keyword} takes one of {', '.join(names)}, not {value!r}"
        raise Error(Reason.INVALID_OPTION, message)
    return name


def _set(message: Message, name: str, keyword: str, value: Any) -> None:
    if enum := message.DESCRIPTOR.fields_by_name[name].enum_type:
        unspecified, *values = enum.values
        prefix = unspecified.name.removesuffix("UNSPECIFIED")
        numbers = {each.name.removeprefix(prefix).lower(): each.number for each in values}
        value = numbers[_one_of(keyword, value, list(numbers))]
    if hasattr(value, "tolist"):  # Some releases of protobuf refuse numpy's numbers.
        value = value.tolist()
    try:
        if hasattr(current := getattr(message, name), "extend"):
            current.extend(value)
        else:
            setattr(message, name, value)
    except (TypeError, ValueError) as error:
        raise Error(Reason.INVALID_OPTION, f"{keyword} cannot be {value!r:.40}: {error}") from None
