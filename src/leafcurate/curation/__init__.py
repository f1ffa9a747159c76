"""The dataset store and its verbs."""
