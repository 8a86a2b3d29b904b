"""Runs a graph of stages into a disk cache, on Ray or in this process. It names no stage."""
