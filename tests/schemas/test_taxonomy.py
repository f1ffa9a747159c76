import pytest

from leafcurate.schemas.stages import stage_in_prose
from leafcurate.schemas.taxonomy import Taxonomy

TAXONOMY = Taxonomy()

PLANTVILLAGE = {
    "Apple": ["Apple_scab", "Black_rot", "Cedar_apple_rust", "healthy"],
    "Blueberry": ["healthy"],
    "Cherry_(including_sour)": ["Powdery_mildew", "healthy"],
    "Corn_(maize)": ["Cercospora_leaf_spot Gray_leaf_spot", "Common_rust_", "Northern_Leaf_Blight", "healthy"],
    "Grape": ["Black_rot", "Esca_(Black_Measles)", "Leaf_blight_(Isariopsis_Leaf_Spot)", "healthy"],
    "Orange": ["Haunglongbing_(Citrus_greening)"],
    "Peach": ["Bacterial_spot", "healthy"],
    "Pepper,_bell": ["Bacterial_spot", "healthy"],
    "Potato": ["Early_blight", "Late_blight", "healthy"],
    "Raspberry": ["healthy"],
    "Soybean": ["healthy"],
    "Squash": ["Powdery_mildew"],
    "Strawberry": ["Leaf_scorch", "healthy"],
    "Tomato": [
        "Bacterial_spot", "Early_blight", "Late_blight", "Leaf_Mold", "Septoria_leaf_spot", "Target_Spot", "healthy",
        "Spider_mites Two-spotted_spider_mite", "Tomato_Yellow_Leaf_Curl_Virus", "Tomato_mosaic_virus",
    ],
}  # fmt: skip

PLANTDOC = {
    "Apple Scab Leaf": "apple/scab",
    "Apple leaf": "apple/healthy",
    "Apple rust leaf": "apple/cedar_apple_rust",
    "Bell_pepper leaf": "pepper/healthy",
    "Bell_pepper leaf spot": "pepper/bacterial_spot",
    "Blueberry leaf": "blueberry/healthy",
    "Cherry leaf": "cherry/healthy",
    "Corn Gray leaf spot": "corn/gray_leaf_spot",
    "Corn leaf blight": "corn/northern_leaf_blight",
    "Corn rust leaf": "corn/common_rust",
    "Peach leaf": "peach/healthy",
    "Potato leaf": "potato/healthy",
    "Potato leaf early blight": "potato/early_blight",
    "Potato leaf late blight": "potato/late_blight",
    "Raspberry leaf": "raspberry/healthy",
    "Soyabean leaf": "soybean/healthy",
    "Soybean leaf": "soybean/healthy",
    "Squash Powdery mildew leaf": "squash/powdery_mildew",
    "Strawberry leaf": "strawberry/healthy",
    "Tomato Early blight leaf": "tomato/early_blight",
    "Tomato Septoria leaf spot": "tomato/septoria_leaf_spot",
    "Tomato leaf": "tomato/healthy",
    "Tomato leaf bacterial spot": "tomato/bacterial_spot",
    "Tomato leaf late blight": "tomato/late_blight",
    "Tomato leaf mosaic virus": "tomato/mosaic_virus",
    "Tomato leaf yellow virus": "tomato/yellow_leaf_curl_virus",
    "Tomato mold leaf": "tomato/leaf_mold",
    "Tomato two spotted spider mites leaf": "tomato/spider_mites",
    "grape leaf": "grape/healthy",
    "grape leaf black rot": "grape/black_rot",
}


def known_labels(names, crop=None):
    resolved = [TAXONOMY.resolve(name, crop) for name in names]
    assert all(result.known and result.stage is None for result in resolved), resolved
    return {result.label for result in resolved}


def test_plantvillage_has_38_distinct_labels_in_any_spelling():
    official = known_labels(f"{crop}___{name}" for crop, names in PLANTVILLAGE.items() for name in names)
    assert len(official) == 38
    assert known_labels(f"{crop}_{name}" for crop, names in PLANTVILLAGE.items() for name in names) == official


def test_plantdoc():
    assert {name: TAXONOMY.resolve(name) for name in PLANTDOC} == {
        n: (label, None, True) for n, label in PLANTDOC.items()
    }


def test_taiwan_keeps_black_mold_and_gray_spot_apart_from_the_papers_nine():
    nine = ["Healthy", "Early Blight", "Late Blight", "Leaf Miner", "Leaf Mold", "Mosaic Virus", "Septoria"]
    nine += ["Spider Mites", "Yellow Leaf Curl Virus"]
    taiwan = ["Bacterial spot", "Black mold", "Gray spot", "Late blight", "health", "powdery mildew"]
    assert len(known_labels(nine, "tomato")) == 9
    assert len(known_labels(taiwan, "tomato")) == 6
    assert known_labels(nine, "tomato") & known_labels(taiwan, "tomato") == {"tomato/healthy", "tomato/late_blight"}


def test_eight_apricot_conditions():
    names = ["Brown Rot Disease", "powdery mildew", "scab", "bacterial leaf spot", "almond bee", "apricot sore"]
    assert len(known_labels([*names, "scale chosomiasis", "apricot moth"], "apricot")) == 8


@pytest.mark.parametrize(
    ("folder", "crop"),
    [("Tomato2024", "tomato"), ("sweet potato", "sweet_potato"), ("almond_bee", None), ("apple and pear", None)],
)
def test_the_crop_of_a_folder(folder, crop):
    assert TAXONOMY.crop_in(folder) == crop


def test_every_label_resolves_to_itself():
    assert all(TAXONOMY.resolve(label, "peach") == (label, None, True) for label in TAXONOMY.labels)


@pytest.mark.parametrize(
    ("name", "crop", "label", "stage"),
    [
        ("Tomato__Tomato_YellowLeaf__Curl_Virus", None, "tomato/yellow_leaf_curl_virus", None),
        ("TomatoLateBlight", None, "tomato/late_blight", None),
        ("LATE-BLIGHT (tomato)", None, "tomato/late_blight", None),
        ("番茄早疫病", None, "tomato/early_blight", None),
        ("brown_rot_early", "apricot", "apricot/brown_rot", "early"),
        ("Brown Rot-Late", "apricot", "apricot/brown_rot", "late"),
        ("BrownRotLate", "apricot", "apricot/brown_rot", "late"),
        ("scab mid", "apricot", "apricot/scab", "middle"),
        ("scab (late stage)", "apricot", "apricot/scab", "late"),
        ("early brown rot", "apricot", "apricot/brown_rot", "early"),
        ("褐腐病_早期", "apricot", "apricot/brown_rot", "early"),
        ("杏疮痂病晚期", None, "apricot/scab", "late"),
        ("Early blight", "tomato", "tomato/early_blight", None),
        ("early_blight_late", "tomato", "tomato/early_blight", "late"),
        ("Tomato blight, late", None, "tomato/late_blight", None),
        ("Potato leaf late blight", "tomato", "potato/late_blight", None),
        ("Late blight", None, "unknown/late_blight", None),
        ("early leaf spot", "peanut", "peanut/early_leaf_spot", None),
        ("chocolate", "bean", "bean/chocolate", None),
        ("Strawberry_Gray_Mold_late", None, "strawberry/gray_mold", "late"),
        ("Rice___Blast", None, "rice/blast", None),
        ("Grape Esca -Black Measles-", None, "grape/esca", None),
        ("Late+blight", "tomato", "tomato/late_blight", None),
        ("frog_eye_leaf_spot", "apple", "apple/black_rot", None),
        ("Apple Frogeye Spot", None, "apple/black_rot", None),
        ("frogeye leaf spot", "soybean", "soybean/frogeye_leaf_spot", None),
        # Only PlantDoc's bare leaves are healthy.
        ("apricot leaf", None, "apricot/leaf", None),
        ("Corn leaf", None, "corn/leaf", None),
        ("tomato leaves", None, "tomato/leaves", None),
        ("tomato/leaf", None, "tomato/leaf", None),
        ("leaf", "tomato", "tomato/leaf", None),
        # A crop in the name beats the assumed one, unless the disease is named after it.
        ("cucumber powdery mildew", "tomato", "cucumber/powdery_mildew", None),
        ("downy mildew on cucumber", "tomato", "cucumber/downy_mildew", None),
        ("healthy cucumber leaf", "tomato", "cucumber/healthy", None),
        ("small orange spots", "wheat", "wheat/small_orange_spots", None),
        ("CucumberDownyMildew", "tomato", "cucumber/downymildew", None),
        ("黄瓜白粉病", "tomato", "cucumber/powdery_mildew", None),
        ("黄瓜霜霉病", "tomato", "cucumber/霜霉病", None),
        ("sweet potato scab", "potato", "sweet_potato/scab", None),
        ("cucumber mosaic virus", "tomato", "tomato/cucumber_mosaic_virus", None),
        ("cucumber mosaic virus", None, "cucumber/mosaic_virus", None),
        ("pepper cucumber mosaic virus", "tomato", "pepper/cucumber_mosaic_virus", None),
        ("almond bee late", "apricot", "apricot/almond_bee", "late"),
        ("rust++ early", "apple", "apple/rust_plus_plus", "early"),
        ("झुलसा early", "rice", "rice/झुलसा", "early"),
    ],
)
def test_names(name, crop, label, stage):
    assert TAXONOMY.resolve(name, crop)[:2] == (label, stage)


@pytest.mark.parametrize(
    ("names", "crop"),
    [
        (["brown_rot_early", "scab mid", "powdery mildew"], "apricot"),
        (["Early Blight", "Leaf Miner", "Healthy"], "tomato"),
        (["Early blight", "Late blight"], None),
        (["mosaic", "healthy"], None),
        (["scab"], None),
    ],
)
def test_a_crop_is_taken_only_from_names_that_fit_no_other(names, crop):
    assert TAXONOMY.only_crop_fitting(names) == crop


@pytest.mark.parametrize(
    ("text", "stage"),
    [
        ("Late", "late"),
        ("stage: mid", "middle"),
        ("early stage, north side", "early"),
        ("叶片中期病斑", "middle"),
        ("late blight", None),
        ("taken late in May", None),
        ("early stage or late stage", None),
    ],
)
def test_stage_in_a_description(text, stage):
    assert stage_in_prose(text) == stage
