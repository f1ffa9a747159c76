"""Where a dataset keeps each image's files, relative to its folder."""


def image_file(name: str) -> str:
    """Where a dataset keeps the image file of this name."""
    return f"images/{name[:2]}/{name}"


def preview_file(image_id: str) -> str:
    return f"cache/previews-1/{image_id[:2]}/{image_id}.jpg"
