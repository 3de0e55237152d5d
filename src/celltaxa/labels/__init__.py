"""Label tables, results and saved references, for both cells and neurons."""
