"""Marker genes: readers for marker files, and the bundled lists."""
