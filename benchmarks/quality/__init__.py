"""Measures of generated images, taken before any filter."""
