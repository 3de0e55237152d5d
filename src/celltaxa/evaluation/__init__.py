"""Compare any methods on any dataset: splits, external methods and scores."""
