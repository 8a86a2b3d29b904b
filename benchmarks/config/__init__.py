"""Profiles, and the settings that a run is made from."""
