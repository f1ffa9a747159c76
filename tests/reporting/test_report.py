import shlex

import pytest
from support import curate, field_files, hashes, jpeg, labelme, merged, shape, write

from leafcurate import CurateError, Dataset, audit

MARKUP = "<img src=x onerror=document.title='ran'>"


def table_under(page, heading):
    rows = page.locator(f"xpath=//*[self::h2 or self::h3][.='{heading}']/following-sibling::table[1]/tbody/tr")
    return [text.strip().split("\t") for text in rows.all_inner_texts()]


def test_the_page_opens_offline_fits_any_width_and_its_counts_are_the_exports(tmp_path, leaves, page):
    before, requests = hashes(leaves.path / "tables"), []
    leaves.report(tmp_path / "report.html")
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [(tmp_path / "report.html").as_uri()]
    assert page.evaluate("document.images.length > 20 && [...document.images].every(image => image.naturalWidth)")
    exported = leaves.export(tmp_path / "out").table.values()
    images, boxes = ([row[counted] for row in exported] for counted in ("images", "boxes"))
    totals = ["all", *map(str, (*images, sum(images), *boxes, sum(boxes)))]
    assert table_under(page, "Classes")[-1] == table_under(page, "Sources")[-1] == totals
    used, waiting, *_, files = map(int, table_under(page, "Files")[-1][1:])
    assert (used, files) == (sum(images), sum(len(image.origins) for image in leaves.images()))
    assert sum(int(row[-1]) for row in table_under(page, "What was left out, and why")) == files - used - waiting
    assert hashes(leaves.path / "tables") == before

    leaves.split(folds=10)
    leaves.report(tmp_path / "folds.html")
    for name in ("report.html", "folds.html"):
        page.goto((tmp_path / name).as_uri())
        for media, width in (("screen", 390), ("print", 680)):  # a phone, and A4 within its margins
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate("[...document.querySelectorAll('td, th')].every(c => c.scrollWidth <= c.clientWidth)")


def test_names_made_of_html_stay_text(tmp_path, page):
    name = f"{MARKUP}.jpg"
    files = field_files(range(9)) | {name: jpeg(9), f"{MARKUP}.json": labelme(shape("<b>rot</b>"), image=name)}
    dataset = merged(tmp_path, files, name=f"$(touch ran) {MARKUP}", crop="tomato", credit="<script>x</script> | A")
    dataset.split(seed=4)
    dataset.report(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert (page.title(), page.locator("script, img[src=x]").count()) == ("dataset", 0)
    assert all(text in page.inner_text("body") for text in (MARKUP, "<b>rot</b>", "<script>x</script>"))
    assert page.inner_text("pre") == (tmp_path / "report-rebuild.yaml").read_text("utf-8")
    dataset.export(tmp_path / "out")
    assert r"\<script\>x\</script\> \| A" in (tmp_path / "out/DATASET_CARD.md").read_text("utf-8")


def test_audit_gives_the_share_of_test_photos_that_leak_and_commands_that_run(tmp_path):
    files = {f"train/{name}": data for name, data in field_files(range(6)).items()}
    files |= {f"test/{name}": data for name, data in field_files([0, 6, 7, 8]).items()}
    assert audit(write(tmp_path / "theirs", files), html=tmp_path / "page.html").leakage
    written = (tmp_path / "page.html").read_text("utf-8")
    assert "1 of 4 test photos (25.0%) leak" in written
    assert "curate dedupe" not in written
    for command in written.partition("<pre>")[2].partition("</pre>")[0].splitlines():
        assert curate(*shlex.split(command)[1:], cwd=tmp_path).returncode == 0
    with pytest.raises(CurateError, match=r"ends in \.html"):
        audit(tmp_path / "theirs", html=tmp_path / "theirs/test/p0.json")


def test_credit_goes_from_a_sources_readme_through_an_export_to_the_next(tmp_path):
    files = field_files(range(3)) | {"README.dataset.txt": "Author: Orchard Lab\r\nLicense: CC BY 4.0\r\n"}
    merged(tmp_path, files).export(tmp_path / "out")
    again = Dataset(tmp_path / "again")
    again.merge(tmp_path / "out")
    again.export(tmp_path / "second")
    assert "| source | Orchard Lab | CC BY 4.0 |" in (tmp_path / "second/DATASET_CARD.md").read_text("utf-8")
