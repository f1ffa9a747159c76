"""Of 20 boxes dragged in Chromium, each followed at once by closing the photo or the tab, how many arrive.

Usage: PYTHONPATH=tests python benchmarks/review_edits.py    (needs mongod and chromium on PATH)
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright
from reviews import Review, annotate, close_photo, drag, new_tab
from support import BOX, SIZE, by_path, field_files, merged

EDITS = 20
EDITS_PER_TAB = 5
SHIFT = 10  # pixels

if __name__ == "__main__":
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        names = {f"p{10 + number}.jpg" for number in range(EDITS)}
        dataset = merged(Path(folder), field_files(range(10, 10 + EDITS)))
        flags = ["--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        browser = chromium.new_context(viewport={"width": 1000, "height": 640})
        browser.set_default_timeout(120_000)
        with Review(dataset) as review:
            for number in range(EDITS):
                if number % EDITS_PER_TAB == 0:
                    tab = new_tab(browser, review.url)
                    if number > 0:  # the App opens at the photo that the last tab had open
                        tab.locator("[data-cy=modal]").wait_for()
                        close_photo(tab)
                annotate(tab, number)
                drag(tab, SIZE, (30, 40), (30 + SHIFT, 40))
                if (number + 1) % EDITS_PER_TAB == 0:
                    tab.close()
                else:
                    close_photo(tab)
                print(f"edit {number + 1}", flush=True)
            review.end()
        images = by_path(dataset)
        arrived = sum(abs(images[name].objects[0].box[0] - BOX[0] - SHIFT) < 1 for name in names)
        print(f"{arrived} of {EDITS} edits arrived; {EDITS // EDITS_PER_TAB} were followed by closing the tab")
