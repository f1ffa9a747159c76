"""Every private name of FiftyOne that we use. Its public ways to do the same take ten times as long.

pyproject.toml bounds its version for this module's sake, and a test fails when one of the names moves.
"""

from typing import Any


def sample_collection(dataset: Any) -> Any:
    """The MongoDB collection that holds the dataset's samples."""
    return dataset._sample_collection


def database_id(dataset: Any) -> Any:
    """What each sample's document must have as `_dataset_id`."""
    return dataset._doc.id


def add_fields(dataset: Any, *schemas: dict[str, Any]) -> None:
    """Declare many fields at once. A field inside another goes in a later schema."""
    for schema in schemas:
        dataset._sample_doc_cls.merge_field_schema(schema)
    dataset._reload()


def sample_header(dataset_id: Any, sort_key: float) -> dict[str, Any]:
    """The hidden fields of an image's document."""
    return {"_dataset_id": dataset_id, "_media_type": "image", "_rand": sort_key}


def embedded(class_name: str, **fields: Any) -> dict[str, Any]:
    """How FiftyOne stores an object of that class inside a sample."""
    return {"_cls": class_name, **fields}
