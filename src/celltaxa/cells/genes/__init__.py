"""Gene identifiers, aliases and orthologs, and matching the genes of two datasets."""
