"""What a method is, how it is found, and the parts that methods share."""

import os

# Or transformers would fetch kernels from the hub as it loads a model: code at no fixed commit.
os.environ.setdefault("USE_HUB_KERNELS", "NO")
