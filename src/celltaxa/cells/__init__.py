"""Cell type annotation of single-cell RNA-seq data."""
