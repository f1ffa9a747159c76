import shlex

import pytest
from support import curate, field_files, hashes, jpeg, labelme, merged, shape, write

from leafcurate import CurateError, Dataset, audit

MARKUP = "<img src=x onerror=document.title='ran'>"


def table_under(page, first_heading):
    rows = page.locator("table", has=page.get_by_role("columnheader", name=first_heading, exact=True)).last.locator(
        "tr"
    )
    return {cells[0]: cells[1:] for cells in (text.strip().split("\t") for text in rows.all_inner_texts())}


def test_the_page_opens_offline_and_its_counts_are_the_exports(tmp_path, leaves, page):
    before, requests = hashes(leaves.path), []
    leaves.report(tmp_path / "report.html")
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [(tmp_path / "report.html").as_uri()]
    assert page.evaluate("document.images.length > 20 && [...document.images].every(image => image.naturalWidth)")
    exported = leaves.export(tmp_path / "out").table
    assert table_under(page, "Boxes by class")["all"][:3] == [str(row["boxes"]) for row in exported.values()]
    fates = list(table_under(page, "Files").values())[1:]
    assert sum(int(row[-1]) for row in fates) == sum(len(image.origins) for image in leaves.images())
    assert hashes(leaves.path) == before


def test_names_made_of_html_stay_text_and_the_commands_rebuild_the_dataset(tmp_path, page):
    name = f"{MARKUP}.jpg"
    files = field_files(range(9)) | {name: jpeg(9), f"{MARKUP}.json": labelme(shape("<b>rot</b>"), image=name)}
    dataset = merged(tmp_path, files, name=f"$(touch ran) {MARKUP}", crop="tomato", credit="<script>x</script> | A")
    dataset.split(seed=4)
    dataset.augment("apricot")
    dataset.report(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert (page.title(), page.locator("script, img[src=x]").count()) == ("dataset", 0)
    assert all(text in page.inner_text("body") for text in (MARKUP, "<b>rot</b>", "<script>x</script>"))
    dataset.export(tmp_path / "out")
    assert r"\<script\>x\</script\> \| A" in (tmp_path / "out/DATASET_CARD.md").read_text()
    first = Dataset(dataset.path.rename(tmp_path / "first"))
    for command in page.inner_text("pre").splitlines():
        assert curate(*shlex.split(command)[1:], cwd=tmp_path).returncode == 0
    assert (dataset.images(), dataset.log()[0].settings) == (first.images(), first.log()[0].settings)


def test_audit_shows_a_foreign_leak(tmp_path):
    files = {f"train/{name}": data for name, data in field_files(range(3)).items()}
    files |= {f"test/{name}": data for name, data in field_files([0]).items()}
    assert audit(write(tmp_path / "theirs", files), html=tmp_path / "page.html").leakage
    assert "Leak check: leakage found" in (tmp_path / "page.html").read_text()
    with pytest.raises(CurateError, match=r"ends in \.html"):
        audit(tmp_path / "theirs", html=tmp_path / "theirs/test/p0.json")


def test_credit_goes_from_a_sources_readme_through_an_export_to_the_next(tmp_path):
    files = field_files(range(3)) | {"README.dataset.txt": "Author: Orchard Lab\r\nLicense: CC BY 4.0\r\n"}
    merged(tmp_path, files).export(tmp_path / "out")
    again = Dataset(tmp_path / "again")
    again.merge(tmp_path / "out")
    again.export(tmp_path / "second")
    assert "| source | Orchard Lab | CC BY 4.0 |" in (tmp_path / "second/DATASET_CARD.md").read_text()
