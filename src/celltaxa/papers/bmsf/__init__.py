"""BMSF: its comparison, tables and figures."""
