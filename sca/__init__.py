"""Salient Concept-Aware Generative Data Augmentation (arXiv 2510.15194)."""
