"""Plant copies among real photos under random names, and count what `dedupe` finds.

Usage: python benchmarks/dedupe_recall.py [SEED]
"""

import random
import shutil
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from inputs import CORPUS
from PIL import Image
from planted import CHANGES, RETOUCHED
from timing import peer

from leafcurate import Dataset

COPIES_OF_EACH_KIND = 200
PATTERNS = ["plantdoc/*/images/*", "plantvillage-tomato/*/*", "plantvillage-apple/raw/color/*/*", "field-labelme/*.jpg"]


def main(seed: int) -> None:
    rng, photos = random.Random(seed), [path for pattern in PATTERNS for path in sorted(CORPUS.glob(pattern))]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "photos")
        folder.mkdir()
        names = {photo: f"{rng.getrandbits(64):x}.jpg" for photo in photos}
        for photo, name in names.items():
            shutil.copyfile(photo, folder / name)
        kinds, planted = list(CHANGES) * COPIES_OF_EACH_KIND, []
        for photo, kind in zip(rng.sample(photos, len(kinds)), kinds, strict=True):
            planted.append((kind, names[photo], f"{rng.getrandbits(64):x}.jpg"))
            CHANGES[kind](Image.open(photo).convert("RGB"), rng).save(folder / planted[-1][2], quality=88)
        dataset = Dataset(Path(scratch, "dataset"))
        dataset.merge(folder)
        dataset.dedupe()
        images = {origin.path: image for image in dataset.images() for origin in image.origins}
        hashed = {frozenset(pair.split("+")) for pair in peer("imagehash_pairs", folder).split()}

    marked, grouped = Counter(), Counter()
    for kind, original, copy in planted:
        one, other = images[original], images[copy]
        marked[kind] += (one.duplicate_of or one.id) == (other.duplicate_of or other.id)
        grouped[kind] += one.group == other.group
    print(f"{len(planted)} copies among {len(photos)} photos\nkind         marked  grouped")
    for kind in CHANGES:
        print(f"{kind:12} {marked[kind] / COPIES_OF_EACH_KIND:6.1%}  {grouped[kind] / COPIES_OF_EACH_KIND:7.1%}")
    unchanged = [kind for kind in CHANGES if kind not in RETOUCHED]
    shares = (sum(map(counts.get, unchanged)) / (len(unchanged) * COPIES_OF_EACH_KIND) for counts in (marked, grouped))
    print("{:12} {:6.1%}  {:7.1%}".format("unchanged", *shares))
    print(f"{'all':12} {marked.total() / len(planted):6.1%}  {grouped.total() / len(planted):7.1%}")
    print(f"{'imagehash':12} {sum(frozenset(pair) in hashed for _, *pair in planted) / len(planted):6.1%}")
    lab = {images[name].id: images[name] for photo, name in names.items() if "plantvillage" in str(photo)}
    joined = len(lab) - len({image.duplicate_of or image.id for image in lab.values()})
    print(f"distinct PlantVillage files marked as each other's duplicates: {joined} of {len(lab)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
