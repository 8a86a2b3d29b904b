"""Stages, the keys of their outputs, and the cache that holds those."""
