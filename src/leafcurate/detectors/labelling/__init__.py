"""`label`: boxes for the field photos that have only a class."""
