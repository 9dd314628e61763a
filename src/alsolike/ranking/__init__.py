"""From scores to lists that a shop can show. Every model, interface and evaluation goes through here."""
