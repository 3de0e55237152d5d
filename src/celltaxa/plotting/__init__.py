"""Colors and the matplotlib style that all figures share."""
