"""`train --from`: a new model that starts from a run's weights, also for other classes."""

import re
from pathlib import Path

from leafcurate.detectors import run_folder
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.models.base import Detector, load_fitting_weights
from leafcurate.detectors.models.build import build
from leafcurate.detectors.run_record import as_run

# The tensors with a row for each class, in Ultralytics' YOLO heads and in RT-DETR's.
_BY_CLASS = re.compile(r"cv3\.\d\.2\.(weight|bias)$|score_head|class_embed")


def continued(run: Path, config: ModelConfig) -> Detector:
    """A class that the run knew keeps its weights, whatever its number now. The others start untrained."""
    earlier = run_folder.load(run)
    same_sensors = [sensor.name for sensor in earlier.config.sensors] == [sensor.name for sensor in config.sensors]
    if same_sensors:
        config.sensors = earlier.config.sensors  # the weights expect the old standardisation
    model = build(config)
    weights = {key: value for key, value in earlier.state_dict().items() if same_sensors or ".sensors." not in key}
    untrained = model.state_dict()
    shared = [label for label in config.classes if label in earlier.config.classes]
    rows = [config.classes.index(label) for label in shared]
    earlier_rows = [earlier.config.classes.index(label) for label in shared]
    for key in filter(_BY_CLASS.search, untrained.keys() & weights.keys()):
        known = weights.pop(key)
        if known.shape[1:] == untrained[key].shape[1:]:  # a head for very many classes is wider
            weights[key] = untrained[key].clone()
            weights[key][rows] = known[earlier_rows]
    load_fitting_weights(model, weights)
    model.start = f"the weights of {as_run(run).resolve().name}"
    return model
