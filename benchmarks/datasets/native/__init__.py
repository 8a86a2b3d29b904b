"""Published datasets, each in the layout that its makers gave it."""
