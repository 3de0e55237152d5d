"""Evaluate methods that classify neurons."""
