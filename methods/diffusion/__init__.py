"""The diffusion base, with one sampler and one training loop for all methods."""
