"""Sets of runs that differ in their settings: ablations and sweeps."""
