from leafcurate.augment.steps.tone import Brightness

__all__ = ["Brightness"]
