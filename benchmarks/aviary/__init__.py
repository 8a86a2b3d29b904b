"""A world of drawn birds whose traits and habitats are known exactly."""
