"""Which of several sets of annotations of one photo is in force. Sets are never added together."""

from collections.abc import Sequence

from leafcurate.schemas.exclusions import AUGMENTED
from leafcurate.schemas.records import Image, Object, Origin

_HELD_BACK, _NONE, _AUTOMATIC, _INCOMPLETE, DRAWN, _REVIEWED = range(6)
_TRUST_IN_PROVENANCE = {"auto": _AUTOMATIC, "model": _AUTOMATIC, "source": DRAWN, "review": _REVIEWED}
_TRUST_IN_ANNOTATION = {"empty": DRAWN, "incomplete": _INCOMPLETE, "unconfirmed": _INCOMPLETE, "held_back": _HELD_BACK}


def trust(annotated: Origin | Image) -> int:
    if annotated.annotation == "boxed":
        return max(_TRUST_IN_PROVENANCE[item.provenance] for item in annotated.objects)
    return _TRUST_IN_ANNOTATION.get(annotated.annotation, _NONE)


def richness(objects: list[Object]) -> tuple[bool, bool, int]:
    return any(item.stage for item in objects), any(item.polygon for item in objects), len(objects)


def precedence(origin: Origin) -> tuple[object, ...]:
    """Reviewed before drawn before automatic, then the richer, then the later merged."""
    return trust(origin), richness(origin.objects), bool(origin.image_label), origin.merged_at


def usable_origins(origins: Sequence[Origin]) -> list[Origin]:
    """Those of one image's origins that are not excluded."""
    usable = [origin for origin in origins if not origin.excluded]
    if any(origin.excluded == AUGMENTED for origin in origins) and not any(origin.upstream_id for origin in usable):
        return []  # the same bytes under another name are still an augmented copy
    return usable


def best_origin(origins: Sequence[Origin]) -> Origin:
    """Of one image's origins. Equals are taken in the order of their names."""
    candidates = not_superseded(usable_origins(origins) or origins)
    return max(sorted(candidates, key=lambda origin: origin.place), key=precedence)


def not_superseded(origins: Sequence[Origin]) -> list[Origin]:
    """Where an export of a photo was merged beside the files that it came from, only one side has a say.

    An export that was corrected or reviewed replaces what came before it. Any other only repeats it, maybe outdated.
    """
    exports = [origin for origin in origins if origin.upstream and origin.annotation != "held_back"]
    superseded = set()
    for export in exports:
        for earlier in origins:
            if earlier is export or earlier.place not in export.upstream:
                continue
            if not export.corrected and trust(export) <= trust(earlier):
                if not earlier.excluded:
                    superseded.add(id(export))
            elif earlier.merged_at <= export.merged_at:
                superseded.add(id(earlier))
    return [origin for origin in origins if id(origin) not in superseded] or list(origins)
