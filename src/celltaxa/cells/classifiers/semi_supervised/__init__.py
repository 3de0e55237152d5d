"""Semi-supervised classification, from labels on some cells of the query."""
