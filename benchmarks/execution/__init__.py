"""Runs a graph of stages on Ray, and shows its progress."""
