"""Seeded random options, sizes and chunk boundaries."""

import random

import numpy as np
import pytest
from api import Failure, batch, capabilities, encode, extract, request, texture, upload, whole

# The proto's ranges, and for each a few values that are inside it and cheap to build kernels for.
RANGES = {
    "sift": {
        "layers": (1, 16, [1, 3, 4]),
        "contrast_threshold": (0.0, 1.0, [0.0, 0.02, 1.0]),
        "edge_threshold": (1.0, 1e6, [1.0, 5.5, 1e6]),
        "sigma": (0.5, 8.0, [1.6]),
        "octaves": (0, 32, [0, 1, 2, 32]),
        "max_orientations": (0, 18, [0, 1, 18]),
    },
    "surf": {
        "hessian_threshold": (0.0, 1e9, [0.0, 400.0, 1e9]),
        "octaves": (1, 12, [1, 4, 12]),
        "layers": (1, 16, [1, 3, 16]),
    },
    "freak": {"pattern_scale": (1.0, 256.0, [1.0, 9.5, 256.0]), "octaves": (1, 8, [1, 4, 8])},
    "orb": {
        "scale_factor": (1.0, 4.0, [1.001, 1.5, 4.0]),
        "levels": (1, 16, [1, 2, 16]),
        "edge_threshold": (0, 4096, [0, 1, 4, 4096]),
        "first_level": (0, 15, [0, 1]),
        "wta_k": (2, 4, [2, 3, 4]),
        "patch_size": (2, 255, [2, 3, 32, 255]),
        "fast_threshold": (0, 254, [0, 5, 254]),
    },
}
SWITCHES = {
    "sift": ["upsample", "upright", "root"],
    "surf": ["extended", "upright"],
    "freak": ["normalize_orientation", "normalize_scale"],
    "orb": [],
}


def some(chance, names):
    return [name for name in names if chance.random() < 0.5]


def random_options(chance, algorithm):
    own = {
        name: chance.choice(RANGES[algorithm][name][2]) for name in some(chance, RANGES[algorithm])
    }
    own |= {name: chance.random() < 0.5 for name in some(chance, SWITCHES[algorithm])}
    common = {
        "max_features": chance.choice([0, 1, 10, 2**32 - 1]),
        "max_size": chance.choice([0, 1, 50, 2**32 - 1]),
        "detect_only": chance.random() < 0.5,
        "opencv_conventions": chance.random() < 0.5,
    }
    return {algorithm: own} | {name: common[name] for name in some(chance, common)}


def random_side(chance):
    return chance.choice([chance.randint(1, 18), chance.randint(19, 130)])


def check_well_formed(result, width, height):
    header = result.header
    assert (header.width, header.height) == (width, height)
    most = min(header.found_count, header.options.max_features or 2**32)
    may_fall_short = header.options.HasField("orb") and header.options.opencv_conventions
    assert header.feature_count <= most if may_fall_short else header.feature_count == most
    assert len(result.octaves) == len(result.class_ids) == len(result.descriptors)
    assert (header.descriptor_length == 0) == header.options.detect_only
    assert np.isfinite(result.keypoints).all()
    assert np.isfinite(result.descriptors).all()
    x, y, size, _, response = result.keypoints.T
    assert ((x >= -0.5) & (x <= width) & (y >= -0.5) & (y <= height) & (size > 0)).all()
    assert (np.diff(response) <= 0).all()


@pytest.mark.parametrize("seed", range(4))
def test_valid_options_at_any_size_give_a_well_formed_result_that_reports_them(server, seed):
    chance = random.Random(seed)
    built = [algorithm.name for algorithm in capabilities(server.stub).algorithms]
    found = 0
    for _ in range(30):
        width, height = random_side(chance), random_side(chance)
        message = request(texture(width, height), **random_options(chance, chance.choice(built)))
        result = extract(server.stub, message)
        check_well_formed(result, width, height)
        in_effect = type(message.options).FromString(result.header.options.SerializeToString())
        in_effect.MergeFrom(message.options)
        assert in_effect == result.header.options
        found += result.header.feature_count
    assert found > 0


@pytest.mark.parametrize("seed", range(2))
def test_one_option_out_of_range_is_named_whatever_the_others(server, seed):
    chance = random.Random(seed)
    messages = []
    for i in range(200):
        algorithm = chance.choice(list(RANGES))
        name, (least, most, _) = chance.choice(list(RANGES[algorithm].items()))
        if isinstance(least, int):
            outside = [most + 1, chance.randint(most + 1, 2**32 - 1), *range(least)]
        else:
            outside = [np.nextafter(least, -1), np.nextafter(most, np.inf), np.nan, -np.inf, np.inf]
        options = random_options(chance, algorithm)
        options[algorithm][name] = chance.choice(outside)
        messages.append(whole(f"{algorithm}.{name} {i}", request(texture(8, 8), **options)))
    results = batch(server.stub, messages)
    assert len(results) == len(messages)
    for name, failure in results.items():
        assert (failure.reason, failure.message.split()[0]) == ("INVALID_OPTION", name.split()[0])


@pytest.mark.parametrize("seed", range(3))
def test_chunk_boundaries_never_change_a_result_and_a_lost_chunk_fails_alone(server, seed):
    chance = random.Random(seed)
    messages, expected = [], {}
    for name in map(str, range(30)):
        pixels = texture(chance.randint(1, 70), chance.randint(1, 70), seed)
        form = chance.choice([encode, np.asarray])
        mask = chance.choice([None, form(pixels // 100)])
        message = request(form(pixels), mask=mask)
        edge = len(message.image.data)
        total = edge + len(message.mask.data)
        near = [0, 1, edge - 1, edge, edge + 1, total - 1, total]
        cuts = some(chance, near) + chance.choices(range(total), k=chance.randint(0, 20))
        parts = upload(name, message, sorted(cuts))
        expected[name] = extract(server.stub, message)
        if chance.random() < 0.2:
            parts.remove(chance.choice([part for part in parts if part.chunk]))
            expected[name] = "INVALID_REQUEST"
        messages += parts
    results = batch(server.stub, messages)
    assert {k: v.reason if isinstance(v, Failure) else v for k, v in results.items()} == expected
