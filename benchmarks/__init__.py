"""The harness: datasets, suites, the stage graph, execution and reports."""

__version__ = "0.6.0"
