"""`doctor`: what is installed, what it can use, and the line that mends each fault."""
