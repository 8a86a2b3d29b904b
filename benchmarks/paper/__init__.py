"""The paper's tables: their shapes, their published values, and ours in the same shapes."""
