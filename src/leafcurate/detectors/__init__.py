"""Models, training and scoring. The only folder that imports torch."""
