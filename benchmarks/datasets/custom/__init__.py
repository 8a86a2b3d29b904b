"""The user's own data: class folders, a table of labels, or a Hugging Face dataset."""
