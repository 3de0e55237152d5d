"""Built-in methods that apply to any dataset of cells."""
