import csv
import json
import subprocess
from collections import Counter

import openpyxl
import pytest
import yaml
from support import BLIGHT, curate, field_files, jpeg, labelme, merged, need, shape, write

from leafcurate import CurateError, Dataset

SPLITS = ("train", "val", "test")


def recount(out):
    """From the label files of a YOLO export alone."""
    names = yaml.safe_load((out / "data.yaml").read_text("utf-8"))["names"]
    images, boxes = Counter(), Counter()
    for file in out.glob("labels/*/*.txt"):
        keys = [(names[int(row.split()[0])], file.parent.name) for row in file.read_text("utf-8").splitlines()]
        boxes.update(keys)
        images.update(set(keys))
    return {
        label: ({split: images[label, split] for split in SPLITS}, {split: boxes[label, split] for split in SPLITS})
        for label, _ in images
    }


def by_class(stats):
    return {row.label: (row.images, row.boxes) for row in stats.classes}


def test_json_equals_a_recount_of_the_export(tmp_path, leaves):
    leaves.export(tmp_path / "out")
    leaves.augment("tomato")
    printed = json.loads(curate("stats", leaves.path, "--json").stdout)
    assert {row["label"]: (row["images"], row["boxes"]) for row in printed["classes"]} == recount(tmp_path / "out")
    assert printed["totals"]["images"] == {s: len(list((tmp_path / "out/images" / s).iterdir())) for s in SPLITS}
    for table in ("sources", "settings", "stages", "sizes"):
        assert {s: sum(row["boxes"][s] for row in printed[table]) for s in SPLITS} == printed["totals"]["boxes"]


def test_each_fold_equals_a_recount_of_its_export(tmp_path, leaves):
    leaves.split(folds=3)
    overview = by_class(leaves.stats())
    for fold in (1, 3):
        leaves.export(tmp_path / str(fold), fold=fold)
        counted = recount(tmp_path / str(fold))
        assert by_class(leaves.stats(fold=fold)) == counted
        tested = {label: boxes["test"] for label, (_, boxes) in counted.items()}
        assert {label: boxes[f"fold {fold}"] for label, (_, boxes) in overview.items()} == tested
    with pytest.raises(CurateError, match="no fold 4"):
        leaves.stats(fold=4)


def test_an_export_is_counted_as_published_without_its_augmented_copies(tmp_path):
    dataset = merged(tmp_path, field_files(range(10)))
    dataset.split()
    dataset.augment("tomato")
    dataset.export(tmp_path / "out")
    assert by_class(Dataset(tmp_path / "out").stats()) == by_class(dataset.stats())
    assert Dataset(tmp_path / "out").stats("split = 'val'").totals.images == {"train": 0, "val": 2, "test": 0}


def test_images_without_a_split(tmp_path):
    dataset = merged(tmp_path, field_files(range(10)))
    assert dataset.stats().totals.images == {"train": 10, "val": 0, "test": 0}
    assert dataset.stats().tables()["class"].rows == [[BLIGHT, 10, 10]]
    dataset.split()
    dataset.merge(write(tmp_path / "more", field_files([10, 11])))
    assert dataset.stats().totals.images == {"train": 7, "val": 2, "test": 1, "unplaced": 2}
    assert [source.source for source in dataset.stats("source = 'more'").sources] == ["more"]
    with pytest.raises(CurateError, match="no image"):
        dataset.stats("width > 100")


def test_a_photo_counts_for_the_source_whose_boxes_it_has(tmp_path):
    dataset = merged(tmp_path, {f"p{seed}.jpg": jpeg(seed) for seed in range(3)} | field_files([3]), name="a")
    dataset.merge(write(tmp_path / "b", field_files(range(3))))
    tables = dataset.stats().tables()
    assert tables["source"].rows == [["a", 1, 1], ["b", 3, 3]]
    assert tables["file"].rows == [["a", 1, 0, 3, 0, 0, 4], ["b", 3, 0, 0, 0, 0, 3]]


def test_boxes_by_size_and_stage(tmp_path):
    small = shape(points=((10, 10), (14, 12)), flags={"early": True})
    stats = merged(tmp_path, {"a.jpg": jpeg(), "a.json": labelme(small, shape(points=((0, 0), (100, 80))))}).stats()
    assert [(size.low, size.boxes["train"]) for size in stats.sizes if size.boxes["train"]] == [(0.025, 1), (0.7, 1)]
    assert stats.tables()["class-stage"].rows == [[BLIGHT, 1, 1]]


AWKWARD = ["=1+1", "[a]_b & 100% #1 {x} $y$ ~^\\ <|>", "杏园 é"]


@pytest.fixture
def awkward(tmp_path):
    stats = merged(tmp_path, field_files(range(3))).stats()
    [source] = stats.sources
    stats.sources[:] = [type(source)(name, source.images, source.boxes, source.files, []) for name in AWKWARD]
    return stats


def test_names_stay_text_in_spreadsheets_and_markdown(tmp_path, awkward):
    for name in ("t.csv", "t.xlsx", "t.md"):
        awkward.save(tmp_path / name, by="source")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[:2] == [["Source", "images", "boxes"], ["'=1+1", "3", "3"]]
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx")["source"]
    assert [(row[0].value, row[0].data_type, row[1].value) for row in sheet["A2:B4"]] == [(n, "s", 3) for n in AWKWARD]
    assert r"\<\|\> | 3 | 3 |" in (tmp_path / "t.md").read_text("utf-8")
    with pytest.raises(CurateError, match=r"\.xlsx"):
        awkward.save(tmp_path / "t.pdf")


def test_latex_escapes_every_name(tmp_path, awkward):
    awkward.save(tmp_path / "table.tex", by="source")
    written = (tmp_path / "table.tex").read_text("utf-8")
    assert r"{[}a{]}\_b \& 100\% \#1 \{x\} \$y\$ \textasciitilde{}\textasciicircum{}\textbackslash{} $<$" in written
    assert r"\nonlatin{杏园}{U+674F U+56ED} é & 3 & 3 \\" in written


def test_latex_compiles_alone_and_in_a_paper(tmp_path, awkward):
    latex = need("pdflatex", "it: apt install texlive-latex-base")
    awkward.save(tmp_path / "table.tex", by="source")
    write(
        tmp_path, {"paper.tex": r"\documentclass{article}\begin{document}\input{table}\typeout{went on}\end{document}"}
    )
    for name in ("table", "paper"):
        done = subprocess.run([latex, "-halt-on-error", name], cwd=tmp_path, input=b"", capture_output=True)
        assert (done.returncode, b"went on" in done.stdout) == (0, name == "paper")


def test_notebooks_get_tables_and_a_data_frame(tmp_path):
    dataset = Dataset(tmp_path / "dataset")
    summary = dataset.merge(write(tmp_path / "source", field_files(range(4), (BLIGHT, "tomato/healthy"))), name="<i>")
    for page in (summary._repr_html_(), dataset.stats()._repr_html_()):
        assert ("<table" in page, "&lt;i&gt;" in page, "<i>" in page) == (True, True, False)
    objects = dataset.objects("label = 'tomato/healthy'")
    assert objects.select("path", "box_width").rows() == [("p1.jpg", 40), ("p3.jpg", 40)]


def test_from_sources_to_a_papers_table(tmp_path):
    labels = (BLIGHT, "tomato/healthy", "tomato/leaf_mold", "potato/healthy")
    seeds = {"ours": range(40), "theirs": range(40, 48), "poor": range(48, 52)}
    sources = [write(tmp_path / name, field_files(own, labels)) for name, own in seeds.items()]
    label_map = write(tmp_path, {"map.yaml": f"tomato/leaf_mold: {BLIGHT}"}) / "map.yaml"
    dataset = Dataset(tmp_path / "leaves")
    dataset.merge(*sources)
    dataset.dedupe()
    steps = [
        lambda: dataset.exclude("crop <> 'tomato'"),
        lambda: dataset.exclude("source = 'poor'"),
        lambda: dataset.relabel(label_map),
        lambda: dataset.exclude("source = 'ours'", cap=8),
        lambda: dataset.split("3:1", test_source="theirs"),
    ]
    before = []
    for step in steps:
        before.append(dataset.images())
        step()
    dataset.export(tmp_path / "out")
    assert by_class(dataset.stats(out=tmp_path / "table.tex")) == recount(tmp_path / "out")
    table = (tmp_path / "table.tex").read_text("utf-8")
    assert r"tomato/healthy & 6 & 2 & 2 & 10 &" in table
    assert r"tomato/late\_blight & 6 & 2 & 4 & 12 &" in table
    assert "all & 12 & 4 & 6 & 22 &" in table

    curated, revisions = dataset.images(), len(dataset.log())
    dataset.merge(*sources)
    assert (dataset.images(), len(dataset.log())) == (curated, revisions)
    for images in reversed(before):
        dataset.undo()
        assert dataset.images() == images
