import sys

import datumaro

dataset = datumaro.Dataset.import_from(sys.argv[1], "yolo")
dataset.transform("split", task="detection", splits=[("train", 0.7), ("val", 0.2), ("test", 0.1)], seed=0)
print({name: len(part) for name, part in dataset.subsets().items()})
