"""Seconds until the review is on screen, and how early its queue of wrong labels finds swapped ones.

Usage: python benchmarks/review.py    (needs mongod and chromium on PATH)
"""

import shutil
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
import numpy as np
from playwright.sync_api import Page, sync_playwright
from timing import CURATE

from leafcurate import Dataset
from leafcurate.curation.store import Store
from leafcurate.reviewing.suspects import rank_boxes


def seconds_to_screen(page: Page, dataset: Dataset) -> float:
    started, command = time.perf_counter(), [CURATE, "review", dataset.path, "--no-browser"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as review:
        url = review.stderr.readline().split()[-1].decode()
        print(f"served after {time.perf_counter() - started:.1f} s")
        page.goto(url)
        page.wait_for_selector("[data-cy=looker] canvas")
        seconds = time.perf_counter() - started
        page.goto("about:blank")
        review.communicate(b"\n")
    return seconds


def swaps_found(dataset: Dataset) -> None:
    from leafcurate.detectors.embeddings import embed_boxes

    store, started = Store(dataset.path), time.perf_counter()
    images = [image for image in store.read().images.values() if image.status == "kept"]
    vectors, true = embed_boxes(store, images), [item.label for image in images for item in image.objects]
    print(f"{len(true)} boxes embedded in {time.perf_counter() - started:.0f} s")
    for seed in range(3):
        rng, labels = np.random.default_rng(seed), list(true)
        swapped = rng.choice(len(true), len(true) // 20, replace=False)
        for row in swapped:
            labels[row] = str(rng.choice(sorted(set(true) - {true[row]})))
        first = [row for row, _, _ in rank_boxes(labels, vectors)[: len(true) // 10]]
        print(f"seed {seed}: {np.isin(swapped, first).mean():.1%} of the swaps are in the first 10% of the boxes")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        leaves = Dataset(Path(folder, "leaves"))
        leaves.merge(*inputs.FOUR_SOURCES)
        leaves.split()
        with sync_playwright() as playwright:
            offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            tab = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline).new_page()
            print("on screen in", *(f"{seconds_to_screen(tab, leaves):.1f} s" for _ in range(2)))
        plantdoc = Dataset(Path(folder, "plantdoc"))
        plantdoc.merge(inputs.CORPUS / "plantdoc")
        plantdoc.dedupe()
        swaps_found(plantdoc)
