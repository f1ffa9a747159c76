"""The App with our plug-in, in Chromium. Starting it takes seconds, so each test goes through a whole review."""

import json

import pytest
from reviews import Review, annotate, choose_stage, close_photo, drag, expect, new_tab, type_class
from support import (
    BLIGHT,
    BOX,
    SIZE,
    by_path,
    encoded,
    field_files,
    jpeg,
    labelme,
    merged,
    not_on_windows,
    picture,
    shape,
)

MOLD, SPOT = "tomato/leaf_mold", "tomato/bacterial_spot"
MARKUP = "<img src=x onerror=document.title='ran'>"
LARGE = (320, 240)

pytestmark = not_on_windows("the review is started in a POSIX session of its own")


@pytest.fixture
def browser(page):
    context = page.context.browser.new_context(viewport={"width": 1100, "height": 800})
    context.set_default_timeout(60_000)
    return context


def expect_photo(tab, name):
    expect(tab.locator(".curate-text b")).to_have_text(f"source/{name}")


def test_edits_arrive_though_the_photo_or_the_tab_is_closed_at_once(tmp_path, browser):
    name = f"p3{MARKUP}.jpg"
    files = field_files(range(3)) | {name: jpeg(3), f"p3{MARKUP}.json": labelme(shape(), image=name)}
    dataset = merged(tmp_path, files)
    with Review(dataset) as opened:
        assert {address.ip for address in opened.listening().values()} == {"127.0.0.1"}
        tab = new_tab(browser, opened.url)
        annotate(tab, 0)
        drag(tab, SIZE, (30, 40), (40, 45))
        close_photo(tab)

        annotate(tab, 1)
        tab.keyboard.press("Delete")
        expect(tab.get_by_role("spinbutton")).to_have_count(0)
        drag(tab, SIZE, (60, 10), (90, 40))
        type_class(tab, "Odd spots")
        close_photo(tab)

        annotate(tab, 2)
        tab.get_by_role("spinbutton").nth(2).fill("0.6")
        type_class(tab, "mold")
        tab.get_by_role("option", name=MOLD).click()
        choose_stage(tab, "middle")
        close_photo(tab)

        annotate(tab, 3)
        expect_photo(tab, name)
        assert tab.title() != "ran"
        drag(tab, SIZE, (30, 40), (35, 40))
        expect(tab.get_by_role("spinbutton").first).not_to_have_value("0.1")  # tells a missed drag from a lost one
        type_class(tab, "Odd spots")
        tab.close()
        printed = opened.end()

    assert "p2.jpg: boxes moved (1), classes changed (1), stages changed (1)\n" in printed
    dataset.export(tmp_path / "out", "coco")
    exported = json.loads((tmp_path / "out/annotations/instances_train.json").read_text("utf-8"))
    names = {category["id"]: category["name"] for category in exported["categories"]}
    found = sorted((names[box["category_id"]], box["bbox"], box.get("stage")) for box in exported["annotations"])
    assert found == [
        (BLIGHT, pytest.approx([20, 25, 40, 40], abs=1), None),
        (MOLD, pytest.approx([10, 20, 60, 40], abs=0.01), "middle"),
        ("tomato/odd_spots", pytest.approx([15, 20, 40, 40], abs=1), None),
        ("tomato/odd_spots", pytest.approx([60, 10, 30, 30], abs=1), None),
    ]


def with_conflicts(tmp_path, count):
    """Each blighted photo has a copy of another class: an identical file, or for the first four a smaller one."""
    files = field_files(range(count), size=LARGE)
    for seed in range(count):
        scale = 0.75 if seed < 4 else 1
        size = int(LARGE[0] * scale), int(LARGE[1] * scale)
        corners = [[scale * value for value in corner] for corner in (BOX[:2], BOX[2:])]
        smaller = encoded(picture(seed, LARGE).resize(size), quality=70)
        files[f"copy{seed}.jpg"] = smaller if seed < 4 else files[f"p{seed}.jpg"]
        files[f"copy{seed}.json"] = labelme(shape((MOLD, SPOT)[seed % 2], corners), image=f"copy{seed}.jpg", size=size)
    dataset = merged(tmp_path, files)
    dataset.dedupe()
    return dataset


def choose(tab, label):
    statements = tab.locator(".curate-conflict h2").all_inner_texts()
    tab.keyboard.press(str(statements.index(label) + 1))


def test_a_key_decides_a_conflict_or_all_of_its_pair_and_goes_on_to_the_next(tmp_path, browser):
    dataset, right = with_conflicts(tmp_path, 26), {}
    with Review(dataset, "--view", "conflicts") as opened:
        tab = new_tab(browser, opened.url)
        progress = tab.locator(".curate-text")
        for number in range(20):
            expect(progress).to_have_text(f"Conflict {number + 1} of 26{26 - number} to decide")
            side = tab.locator(".curate-conflict figure").nth(number % 2)
            right[side.locator("img").get_attribute("alt").removeprefix("source/")] = side.locator("h2").inner_text()
            tab.keyboard.press(str(number % 2 + 1))
        choose(tab, BLIGHT)
        tab.keyboard.press("u")
        expect(progress).to_have_text("Conflict 21 of 266 to decide")
        for _ in (MOLD, SPOT):
            tab.keyboard.press("a")
            [other] = set(tab.locator(".curate-conflict h2").all_inner_texts()) - {BLIGHT}
            choose(tab, other)
        expect(progress).to_contain_text("All are decided")
        tab.close()
        opened.end()

    kept = [image for image in dataset.images() if image.status == "kept"]
    assert [image.annotation for image in kept] == ["boxed"] * 26
    images = by_path(dataset)
    assert {path: images[path].objects[0].label for path in right} == right
    in_bulk = [image for image in kept if not {origin.path for origin in image.origins} & right.keys()]
    assert [image.objects[0].label in (MOLD, SPOT) for image in in_bulk] == [True] * 6
    assert {image.objects[0].provenance for image in kept} == {"source"}


def test_a_button_decides_about_the_open_photo_or_the_selected_ones(tmp_path, browser):
    dataset = merged(tmp_path, field_files(range(6)))
    with Review(dataset) as opened:
        tab = new_tab(browser, opened.url)
        tab.locator("[data-cy=looker]").first.click()
        expect_photo(tab, "p0.jpg")
        tab.keyboard.press("c")
        expect_photo(tab, "p1.jpg")
        tab.get_by_role("button", name="Exclude").click()
        expect_photo(tab, "p2.jpg")
        tab.keyboard.press("e")
        expect_photo(tab, "p3.jpg")
        tab.keyboard.press("u")
        expect_photo(tab, "p2.jpg")
        close_photo(tab)
        for number in (4, 5):
            tab.locator("[data-cy=looker]").nth(number).hover()
            tab.locator("[data-cy=looker]").nth(number).click(position={"x": 10, "y": 10})
        expect(tab.locator(".curate-text")).to_have_text("2 selected")
        tab.route("**/operators/execute", lambda request: request.abort())
        tab.keyboard.press("e")
        expect(tab.locator(".curate-bar output")).to_contain_text("Not saved")
        tab.unroute("**/operators/execute")
        expect(tab.locator(".curate-bar output")).to_have_text("Saved")
        expect(tab.locator("[data-cy=looker]").get_by_text("exclude")).to_have_count(3)
        tab.close()
        opened.end()
    images = [by_path(dataset)[f"p{number}.jpg"] for number in range(6)]
    assert [image.status for image in images] == ["kept", "excluded", "kept", "kept", "excluded", "excluded"]
    assert [image.objects[0].provenance for image in images[:3]] == ["review", "source", "source"]
