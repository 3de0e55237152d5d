"""Data sources: GEO, NeuroMorpho.Org, cached downloads and simulations."""
