"""Morphological descriptors that are invariant to orientation and node order."""
