from leafcurate.augment.steps.geometry import Flip, Zoom

__all__ = ["Flip", "Zoom"]
