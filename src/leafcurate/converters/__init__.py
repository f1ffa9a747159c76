"""Annotation formats, one module each, and the one image reader."""
