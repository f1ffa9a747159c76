"""Where we meet Ultralytics and torch: their side effects, and the private names that we cannot do without."""
