"""From an expression matrix to PCA features and a kNN graph."""
