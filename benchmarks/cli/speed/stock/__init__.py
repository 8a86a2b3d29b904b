"""The baselines, on stock libraries and with none of our code.

With `official`, a step runs as the peers' published scripts do. Without, it is well configured.
Each calls `warm` when its start-up is over.
"""
