"""Label transfer from the labelled cells of another study."""
