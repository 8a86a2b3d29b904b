"""What each stage computes. `specs` declares them all, and `metrics` scores their predictions."""
