"""Small compiled functions on bare arrays, and the executor that spreads them over threads."""
