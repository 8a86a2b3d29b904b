"""The miniature SDXL and CLIP, and the training that makes them."""
