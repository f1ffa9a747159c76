"""A dataset's folder: revisions, tables, caches and locks."""

from leafcurate.curation.store.revisions import Contents, Revision, Store, is_dataset

__all__ = ["Contents", "Revision", "Store", "is_dataset"]
