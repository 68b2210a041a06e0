"""MNIST and Fashion-MNIST: found on this machine, or downloaded once."""

import gzip
import hashlib
import os
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from advcli.arrays import Floats, Ints
from advcli.data.dataset import Dataset, unsplit
from advcli.errors import InputError
from advcli.places import cache_folder

FILES = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")
LARGEST_FILE = 16 + 60_000 * 784


@dataclass(frozen=True)
class ImageSet:
    url: str
    classes: tuple[str, ...]
    # The MD5 of each of FILES once unpacked: copies in circulation hold the same bytes, packed differently.
    checksums: tuple[str, ...]


SOURCES = {
    "mnist": ImageSet(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        tuple("0123456789"),
        (
            "6bbc9ace898e44ae57da46a324031adb",
            "a25bea736e30d166cdddb491f175f624",
            "2646ac647ad5339dbf082846283269ea",
            "27ae3e4e09519cfbb04c329615203637",
        ),
    ),
    "fashion_mnist": ImageSet(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
        (
            "f4a8712d7a061bf5bd6d2ca38dc4d50a",
            "9018921c3c673c538a1fc5bad174d6f9",
            "8181f5470baa50b63fa0f6fddb340f0a",
            "15d484375f8d13e6eb1aabb0c3f46965",
        ),
    ),
}


def load_images(name: str) -> Dataset:
    x_train, y_train = _pair(name, *FILES[:2])
    test = unsplit(name, "image", *_pair(name, *FILES[2:]), SOURCES[name].classes)
    return replace(test, x_train=x_train, y_train=y_train, image_shape=(28, 28), class_codes=tuple("0123456789"))


def _pair(name: str, images: str, labels: str) -> tuple[Floats, Ints]:
    pixels = np.frombuffer(_contents(name, images), np.uint8, offset=16).reshape(-1, 784)
    y = np.frombuffer(_contents(name, labels), np.uint8, offset=8).astype(np.intp)
    return np.divide(pixels, 255, dtype=np.float32), y


def _contents(name: str, file: str) -> bytes:
    checksum = SOURCES[name].checksums[FILES.index(file)]
    own = os.environ.get("ADVCLI_DATA")
    folders = [*([Path(own).expanduser() / name] if own else []), cache_folder() / "data" / name]
    for path in (folder / (file + suffix) for folder in folders for suffix in ("", ".gz")):
        if path.is_file():
            if contents := _verified(path, checksum):
                return contents
            raise InputError(f"this is damaged, or is not {name}'s file", str(path), "delete it, and run again")
    path = _download(name, file, folders[-1])
    if contents := _verified(path, checksum):
        return contents
    path.unlink(missing_ok=True)
    raise InputError(f"the download of {path.name} has the wrong checksum", tip=_by_hand(name, folders[-1]))


def _verified(path: Path, checksum: str) -> bytes | None:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            contents = stream.read(LARGEST_FILE)
    except OSError, EOFError, zlib.error:
        return None
    return contents if hashlib.md5(contents, usedforsecurity=False).hexdigest() == checksum else None


def _download(name: str, file: str, folder: Path) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")  # It would advise a checksum of the packed file.
    try:
        return Path(pooch.retrieve(f"{SOURCES[name].url}{file}.gz", known_hash=None, fname=f"{file}.gz", path=folder))
    except OSError as error:
        message = f"{name} is not on this machine, and its download failed ({type(error).__name__})"
        raise InputError(message, tip=_by_hand(name, folder)) from error


def _by_hand(name: str, folder: Path) -> str:
    files = ", ".join(f"{file}.gz" for file in FILES)
    return f"get {files} from {SOURCES[name].url} and put them in {folder}, or in $ADVCLI_DATA/{name}"
