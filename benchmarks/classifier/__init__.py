"""The model that measures a method, and its scores."""
