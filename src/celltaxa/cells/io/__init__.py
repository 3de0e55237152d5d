"""Readers of expression matrices. `matrix.open_matrix` opens any format as a `Matrix`."""
