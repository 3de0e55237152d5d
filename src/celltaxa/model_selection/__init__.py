"""Cross-validation folds, probability calibration and classification metrics."""
