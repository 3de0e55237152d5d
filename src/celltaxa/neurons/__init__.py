"""Read, measure and classify neurons by their morphology."""
