"""A support vector classifier with an RBF kernel, optimised for cross-validation."""
