"""Analyses beside classification: doublets, Leiden, UMAP, marker ranking and composition."""
