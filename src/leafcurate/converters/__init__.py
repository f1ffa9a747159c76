"""Annotation formats, one module each, listed in formats.py."""
