"""From a shop export to a tested "You might also like"."""
