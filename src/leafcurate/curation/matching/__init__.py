"""Finding images that show the same thing: fingerprints propose, aligned pixels decide."""
