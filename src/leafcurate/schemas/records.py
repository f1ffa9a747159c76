"""The rows of a dataset's tables. A change to a field here is a change to the stored format."""

from typing import Literal, get_args

from msgspec import Struct

Stage = Literal["early", "middle", "late"]
Split = Literal["train", "val", "test"]
Provenance = Literal["source", "auto", "model", "review"]
Setting = Literal["lab", "field"]  # `lab` is one leaf on a plain ground
Status = Literal["kept", "duplicate", "excluded", "unreadable"]
# `incomplete` lost a box to a fault, `held_back` comes from a source with a fault throughout, and `conflict` has copies
# that disagree on the class, the stage, or whether there is anything to box. `unconfirmed` was one of these, and
# has been edited in review but not confirmed. `proposed` has boxes from `label` that wait for a person.
Annotation = Literal["boxed", "empty", "unlabelled", "incomplete", "held_back", "conflict", "unconfirmed", "proposed"]
Verdict = Literal["exclude", "keep"] | None
Box = tuple[float, float, float, float]
Placement = tuple[Split | None, int | None, int | None]  # an image's split, fold and val_fold

STAGES: tuple[Stage, ...] = get_args(Stage)
SPLITS: tuple[Split, ...] = get_args(Split)


class Object(Struct, gc=False):
    """A box as x1 y1 x2 y2, and a polygon as rings of x y x y ..., both in pixels of the upright image."""

    label: str
    box: Box
    stage: Stage | None = None
    provenance: Provenance = "source"
    polygon: list[list[float]] | None = None
    confidence: float | None = None  # of an automatic box
    lesion_share: float | None = None
    suggested_stage: Stage | None = None  # an estimate: never exported or trained on
    difficult: bool = False  # VOC's `difficult` or COCO's `iscrowd`: scores count neither a hit nor a miss on it
    lesion: bool = False  # the box marks a lesion, not a whole leaf
    labeller: str | None = None  # the id of the model with which `label` made it

    @property
    def automatic(self) -> bool:
        """Nobody drew the box, though a review may have confirmed it or changed its class."""
        return self.provenance == "auto" or self.confidence is not None


class Place(Struct, frozen=True, order=True, gc=False):
    """Where a file was: a source's name and the path inside it."""

    source: str
    path: str

    def __str__(self) -> str:
        return f"{self.source}/{self.path}"


class GroupKey(Struct, frozen=True, order=True, gc=False):
    """A subject that several photos may share, such as tree 12."""

    name: str
    value: str


class Reading(Struct, frozen=True, gc=False):
    name: str
    value: float


class Origin(Struct, kw_only=True, gc=False):
    """One image file of one source, with all that the source says about it."""

    source: str
    path: str
    image: str
    split: Split | None = None
    annotation: Annotation = "unlabelled"
    objects: list[Object] = []
    image_label: str | None = None
    setting: Setting | None = None  # as measured at its merge, or as the user stated
    merged_at: int = 0  # the revision in which its annotations last changed
    keys: list[GroupKey] = []
    series: str | None = None
    shot: float | None = None
    sensors: list[Reading] = []
    copy_of: str | None = None  # the image that the source's layout says this one was made from
    parents: list[str] = []  # the images that an augmented export made this one from
    upstream_id: str | None = None  # its id, and its origins, in the dataset that exported it
    upstream: list[Place] = []
    corrected: bool = False  # its annotations were edited after that export
    excluded: str | None = None  # why

    @property
    def place(self) -> Place:
        return Place(self.source, self.path)

    @property
    def labels(self) -> set[str]:
        return {self.image_label} if self.image_label else {item.label for item in self.objects}


class Image(Struct, kw_only=True, gc=False):
    """One distinct file content, with the annotations in force."""

    id: str
    file: str | None = None  # relative to the dataset; an unreadable image has none
    width: int | None = None
    height: int | None = None
    plain: bool = False  # every trainer reads the file as it is
    captured: str | None = None  # ISO 8601, by the camera's clock
    setting: Setting = "field"
    status: Status = "kept"
    reason: str | None = None
    duplicate_of: str | None = None
    compared: bool = False  # dedupe has seen it
    annotation: Annotation = "unlabelled"
    objects: list[Object] = []
    image_label: str | None = None  # the class of a photo that came without boxes
    main_origin: Place | None = None  # of an image with several origins, the one with the best annotations
    boxes_from: Place | None = None  # the copy whose annotations are in force, if they are not the image's own
    group: str = ""
    split: Split | None = None
    fold: int | None = None  # the fold in which it is tested
    val_fold: int | None = None  # the fold in which it validates

    @property
    def readable(self) -> bool:
        return self.file is not None

    @property
    def in_use(self) -> bool:
        return self.status in ("kept", "duplicate")

    @property
    def fully_labelled(self) -> bool:
        return self.annotation in ("boxed", "empty")

    @property
    def trainable(self) -> bool:
        return self.status == "kept" and self.fully_labelled

    @property
    def waiting(self) -> bool:
        """Kept, but held out of exports until its labels are mended."""
        return self.status == "kept" and not self.fully_labelled

    @property
    def split_name(self) -> str | None:
        """Its split, or the fold in which it is tested."""
        return self.split or (f"fold {self.fold}" if self.fold else None)

    @property
    def labels(self) -> set[str]:
        """Those of its objects, or else its class."""
        return {item.label for item in self.objects} or set(filter(None, [self.image_label]))

    @property
    def size(self) -> tuple[int, int]:
        return self.width or 0, self.height or 0

    @property
    def placement(self) -> Placement:
        return self.split, self.fold, self.val_fold

    @placement.setter
    def placement(self, placement: Placement) -> None:
        self.split, self.fold, self.val_fold = placement

    def exclude(self, reason: str) -> None:
        self.status, self.reason, self.duplicate_of = "excluded", reason, None
        self.placement = None, None, None


class Match(Struct, gc=False):
    """Two images whose aligned pixels agree.

    `copy`: one shows all that the other does, with the same pixels. `overlap`: two crops of one exposure, of which
    neither contains the other. `subject`: they show one subject, but may be two exposures. `tile`: the first is one
    tile of the second, which is a mosaic.
    """

    first: str
    second: str
    kind: Literal["copy", "overlap", "subject", "tile"]
    score: float
    wider_view: int  # 1 if the first shows more of the photo (uncropped, unmasked), -1 if the second does
    transform: list[float]  # 2×3, by rows: the first image's unit square to the second's
    compared_side: int = 0  # the long side at which a copy's pixels were compared; 0 if only as thumbnails


class Review(Struct, gc=False):
    """What a person decided about an image. It outlasts any merge."""

    image: str
    decision: Verdict = None  # `keep`: it is no duplicate
    objects: list[Object] | None = None  # None leaves the sources' in force
    replaces: list[Object] = []  # what the best origin had at the time. Both lists follow `relabel`
    wrong_copy: bool = False  # excluded as the wrong side of a conflict, so its copies stay
    unconfirmed: bool = False  # a held-back image was edited, and nobody has said that it is done
    wrong_files: list[Place] = []  # of identical files that disagree, those whose annotations are overruled


class Proposal(Struct, gc=False):
    """The boxes that `label` found in a photo that has only a class. Any other annotations come before them."""

    image: str
    objects: list[Object]
    doubt: str | None = None  # why it waits for review; None if it was accepted


class Labeller(Struct, gc=False):
    """A model that `label` used, and the images that it knows, so that no later split can make its boxes a leak."""

    id: str
    name: str
    train: list[str] = []
    val: list[str] = []  # these chose its weights and thresholds


class Exclusion(Struct, frozen=True, gc=False):
    """What `exclude` took out: a photo with its copies, a whole source, or one source's file of an image."""

    reason: str
    image: str | None = None
    source: str | None = None
    revision: int = 0  # the last one that had it, and that knows its split
    copy_of: str | None = None  # the kept image that took it along


class Finding(Struct, gc=False):
    """Something in the input that the user should know of, and what was done about it."""

    kind: str
    source: str
    path: str
    cause: str
    action: str
    line: int | None = None

    @property
    def where(self) -> str:
        return "/".join(filter(None, (self.source, self.path))) + (f":{self.line}" if self.line else "")

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}; {self.action}"
