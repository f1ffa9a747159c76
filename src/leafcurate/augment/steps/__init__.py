"""The steps that a recipe can name. The contract tests run over every one in `STEPS`."""

from leafcurate.augment.steps.base import Step
from leafcurate.augment.steps.compositing import LabToField
from leafcurate.augment.steps.geometry import Flip, Rotate, Zoom
from leafcurate.augment.steps.masking import Cutout, RandomMask
from leafcurate.augment.steps.mixing import CutMix, Mosaic
from leafcurate.augment.steps.replication import Replicate
from leafcurate.augment.steps.tone import Brightness, GaussianNoise, Greyscale, SaltAndPepper, SensorNoise

STEPS: dict[str, type[Step]] = {
    "flip": Flip,
    "rotate": Rotate,
    "zoom": Zoom,
    "greyscale": Greyscale,
    "brightness": Brightness,
    "gaussian_noise": GaussianNoise,
    "sensor_noise": SensorNoise,
    "salt_and_pepper": SaltAndPepper,
    "random_mask": RandomMask,
    "cutout": Cutout,
    "cutmix": CutMix,
    "mosaic": Mosaic,
    "replicate": Replicate,
    "lab_to_field": LabToField,
}
