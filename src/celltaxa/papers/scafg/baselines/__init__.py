"""The baselines of the SCAFG paper."""
