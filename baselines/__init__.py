"""The peer methods and the re-balancers."""
