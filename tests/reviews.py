"""`curate review` as a process, and a user's hand in its page."""

import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from support import need

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

MONGODB = "mongod", "MongoDB: micromamba create -p DIR -c conda-forge mongodb, and put DIR/bin on PATH"
expect.set_options(timeout=60_000)
# The Annotate tab redraws at every frame, which without a graphics card takes a whole core.
FEW_FRAMES = """
window.requestAnimationFrame = (draw) => setTimeout(() => draw(performance.now()), 400);
window.cancelAnimationFrame = (timer) => clearTimeout(timer);
"""


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job inherits it ignored


class Review:
    def __init__(self, dataset, *options):
        need(*MONGODB)
        command = [sys.executable, "-m", "leafcurate", "review", dataset.path, "--no-browser", "--no-wrong-labels"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = psutil.Popen(
            [*command, *options], text=True, start_new_session=True, preexec_fn=hear_ctrl_c, **pipes
        )
        lines = []
        while not (lines and lines[-1].startswith("Review at")):
            lines.append(self.process.stderr.readline())
            assert lines[-1], "".join(lines)
        self.url, self.children = lines[-1].split()[-1], self.process.children(recursive=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.process.kill()
        self.process.communicate(timeout=60)
        assert [p for p in psutil.wait_procs(self.children, 30)[1] if p.status() != psutil.STATUS_ZOMBIE] == []

    def end(self):
        return self.process.communicate("\n", timeout=60)[0]

    def output_without_enter(self):
        """Its input stays open, as a terminal's does, so only Ctrl-C can have ended it."""
        self.process.wait(timeout=60)
        return self.process.stdout.read()

    def listening(self):
        return {
            p.name(): c.laddr
            for p in self.children
            if p.is_running()
            for c in p.net_connections()
            if c.status == "LISTEN"
        }


def new_tab(browser, url):
    """In a browser that has seen FiftyOne's advertisement, which would lie over the photos."""
    tab = browser.new_page()
    tab.add_init_script("localStorage.setItem('fiftyone-enterprise-tooltip-seen', 'true')")
    tab.add_init_script(FEW_FRAMES)
    tab.goto(url)
    expect(tab.locator(".curate-bar")).to_be_visible()
    return tab


def annotate(tab, number):
    """Open that photo of the grid, and select its first box."""
    tab.locator("[data-cy=looker]").nth(number).click()
    tab.locator("[data-cy=annotate]").click()
    tab.locator("[data-cy^=annotate-label-]").first.click()
    expect(tab.get_by_role("spinbutton").first).to_be_visible()
    expect(tab.locator("[data-cy=lighter-sample-image]")).to_be_visible()


def drag(tab, size, start, end):
    """Between two pixels of the open photo, whose size is given."""
    shown = tab.locator("[data-cy=lighter-sample-image]").bounding_box()
    scale = min(shown["width"] / size[0], shown["height"] / size[1])
    left = shown["x"] + (shown["width"] - scale * size[0]) / 2
    top = shown["y"] + (shown["height"] - scale * size[1]) / 2
    tab.mouse.move(left + scale * start[0], top + scale * start[1])
    tab.mouse.down()
    tab.mouse.move(left + scale * end[0], top + scale * end[1], steps=2)
    tab.mouse.up()


def type_class(tab, name):
    tab.get_by_role("combobox", name="label", exact=True).focus()
    tab.keyboard.press("Control+a")
    tab.keyboard.type(name)


def close_photo(tab):
    tab.mouse.click(5, 400)


def choose_stage(tab, stage):
    """The App draws its form again after a change of class, which closes a list that has just opened."""
    stages = tab.get_by_role("combobox", name="stage")
    for _ in range(5):
        stages.click()
        with suppress(playwright.TimeoutError):
            tab.get_by_role("option", name=stage).click(timeout=3000)
            return
    pytest.fail(f"the list of stages never offered {stage}")
