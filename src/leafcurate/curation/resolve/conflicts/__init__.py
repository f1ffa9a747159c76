"""Files that show one photo, or nearly so, and disagree about it."""
