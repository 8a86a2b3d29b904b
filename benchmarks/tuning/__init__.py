"""`tune`: each method's search space, its tries, and the settings that come of them."""
