"""The whole job in one process and its pools: Datumaro reads, splits and writes, imagehash finds copies, and
albumentations triples the training part."""

import sys
from multiprocessing import Pool
from pathlib import Path

import datumaro
from albumentations_copies import write_copies
from imagehash_pairs import near_pairs

if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:])
    dataset = datumaro.Dataset.import_from(str(source), "roboflow_yolo")
    copies = {second for _, second in near_pairs(sorted(source.rglob("*.jpg")))}
    dataset.select(lambda item: Path(item.media.path) not in copies)
    dataset.transform("split", task="detection", splits=[("train", 0.7), ("val", 0.2), ("test", 0.1)], seed=0)
    dataset.export(str(out), "yolo_ultralytics", save_media=True)
    with Pool() as pool:
        written = sum(pool.map(write_copies, sorted((out / "images" / "train").iterdir()), 32))
    print(f"{len(copies)} duplicates, {written} augmented copies")
