"""Feature selectors: BMSF, and the two that its paper compares it with."""
