"""The two papers that celltaxa reproduces."""
