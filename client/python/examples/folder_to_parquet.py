"""Extracts features from a folder of images into Parquet files, on Ray Data."""

import argparse
from pathlib import Path

import ray.data
from fovea.ray import Extract

EXTENSIONS = [
    *("avif", "bmp", "heic", "heif", "hif", "insp", "jp2", "jpeg", "jpg", "jxl", "mpo"),
    *("pgm", "png", "ppm", "tif", "tiff", "webp"),
]


def locate(path: str) -> str:
    """Ray's workers may not share this process's folder."""
    return path if "://" in path else str(Path(path).resolve())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=locate, help="a folder or URL that every node can read")
    parser.add_argument("output", type=locate, help="a folder or URL for the Parquet files")
    parser.add_argument("--server", help="HOST:PORT,...; by default each worker has its own")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--gpus-per-worker", type=float, default=0)
    parser.add_argument("--max-features", type=int, default=4096)
    arguments = parser.parse_args()

    files = ray.data.read_binary_files(
        arguments.images, include_paths=True, file_extensions=EXTENSIONS
    )
    features = files.map_batches(
        Extract,
        fn_constructor_kwargs={"address": arguments.server, "max_features": arguments.max_features},
        batch_size=64,
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
        num_gpus=arguments.gpus_per_worker,
    )
    features.write_parquet(arguments.output)


if __name__ == "__main__":
    main()
