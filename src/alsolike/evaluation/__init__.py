"""Testing a recommender on events that it has not seen, through the path that serves it."""
