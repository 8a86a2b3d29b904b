"""What is run: a file for each protocol or study, the run's specification, and its plan."""
