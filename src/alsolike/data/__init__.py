"""The frozen types that carry a shop's data."""
