"""Class names for prompts, from the names of folders and labels."""

import re


def readable(label: str) -> str:
    """`001.Black_footed_Albatross` and `n02085620-Chihuahua` lose their numbers."""
    name = re.sub(r"^(\d+[._]|n\d{8}-)(?=\D)", "", label)
    return " ".join(name.replace("_", " ").split()) or label
