"""`demo`, and the synthetic sources that it draws."""
