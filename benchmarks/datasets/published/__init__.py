"""The published datasets, in their makers' layouts. Each file has its entries and loaders."""
