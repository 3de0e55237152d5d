"""The evidence page of a cell type annotation, and its tables."""

FILES = ("report.html", "probabilities.csv", "markers.tsv", "clusters.tsv", "to_name.csv")
