"""SCAFG: its steps, baselines, controls, tables and figures."""
