"""The datasets that suites run on."""
