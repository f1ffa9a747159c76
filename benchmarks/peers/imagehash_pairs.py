import sys
from pathlib import Path

import imagehash
import numpy as np
from PIL import Image

photos = Path(sys.argv[1]).rglob("*.jpg")
hashes = np.array([np.packbits(imagehash.phash(Image.open(photo)).hash).view(np.uint64)[0] for photo in photos])
print(np.triu(np.bitwise_count(hashes[:, None] ^ hashes) <= 10, 1).sum(), "pairs")
