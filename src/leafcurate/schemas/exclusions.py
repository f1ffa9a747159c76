"""Why an origin is excluded. Datasets store these words, so a change to them is a change to the format."""

AUGMENTED = "an augmented copy"
UNSELECTED = "none of its labels is selected"
REPLACED = "replaced by a newer file of that name"
WRONG_FILE = "its annotations were overruled in review"
