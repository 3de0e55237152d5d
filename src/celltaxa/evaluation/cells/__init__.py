"""Evaluate methods that classify cells."""
