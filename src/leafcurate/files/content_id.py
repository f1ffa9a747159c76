"""The name of a file's content: an image's id in a dataset, and any file's checksum in an export."""

import hashlib


def content_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
