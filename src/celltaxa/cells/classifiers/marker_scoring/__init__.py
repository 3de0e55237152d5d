"""Classification from lists of marker genes."""
