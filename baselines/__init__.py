"""The peers, controls and re-balancers.

Each one's settings are in a file beside it, so that they are checked before torch is imported.
"""
