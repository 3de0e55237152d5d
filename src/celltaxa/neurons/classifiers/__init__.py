"""Classify neurons from a feature table, and detect those of no labelled class."""
