"""The switches that keep other libraries from calling home."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

TELEMETRY_OFF = {
    "FIFTYONE_DO_NOT_TRACK": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}


@contextmanager
def telemetry_off() -> Iterator[None]:
    """Put around the import or start of such a library, which reads its switch then.

    The user's own settings win, and the environment is afterwards as it was.
    """
    unset = {name: value for name, value in TELEMETRY_OFF.items() if name not in os.environ}
    os.environ.update(unset)
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)
