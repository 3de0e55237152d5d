"""The 43 functions of L-Measure (Scorcioni, Polavaram and Ascoli 2008)."""
