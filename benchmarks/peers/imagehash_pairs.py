import sys
from multiprocessing import Pool
from pathlib import Path

import imagehash
import numpy as np
from PIL import Image

BLOCK = 1000


def phash(photo: Path) -> np.uint64:
    return np.packbits(imagehash.phash(Image.open(photo)).hash).view(np.uint64)[0]


def near_pairs(photos: list[Path]) -> list[tuple[Path, Path]]:
    with Pool() as pool:
        hashes = np.array(pool.map(phash, photos))
    return [
        (photos[start + row], photos[start + column])
        for start in range(0, len(hashes), BLOCK)
        for row, column in np.argwhere(np.bitwise_count(hashes[start : start + BLOCK, None] ^ hashes[start:]) <= 10)
        if row < column
    ]


if __name__ == "__main__":
    print(*(f"{one.name}+{other.name}" for one, other in near_pairs(sorted(Path(sys.argv[1]).rglob("*.jpg")))))
