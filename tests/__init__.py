import os

# A machine's own limit may be longer than a new socket can wait, which fails the tests' own hub.
# The hub's library reads it on import, and this file runs before any other.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "600"
