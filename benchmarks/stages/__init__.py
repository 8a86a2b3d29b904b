"""The stages: plain functions from settings and upstream folders to an output folder."""
