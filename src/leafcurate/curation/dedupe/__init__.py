"""`dedupe`: fingerprints propose pairs of images, and their aligned pixels decide."""
