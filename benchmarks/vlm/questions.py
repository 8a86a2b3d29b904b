"""The multiple-choice question, and the reading of its answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS

import numpy as np

from methods.data.images import Category

UNREADABLE = -1
_ANSWER = re.compile(r"<answer>\s*([A-Z])(?:[.):][^<]*)?\s*</answer>")


@dataclass(frozen=True)
class Question:
    text: str
    options: Sequence[int]
    """The label behind each letter."""

    def answer_for(self, label: int) -> str:
        return f"<answer> {LETTERS[self.options.index(label)]} </answer>"

    def read(self, reply: str) -> int:
        """The label that a reply picks. One that picks none, or several, is `UNREADABLE`."""
        picked = {LETTERS.index(letter) for letter in _ANSWER.findall(reply)}
        is_clear = len(picked) == 1 and min(picked) < len(self.options)
        return self.options[min(picked)] if is_clear else UNREADABLE


def ask(
    label: int, classes: Sequence[Category], choices: int, rng: np.random.Generator
) -> Question:
    """The true class among others drawn evenly, in a random order."""
    drawn = rng.choice(len(classes) - 1, min(choices, len(classes)) - 1, replace=False)
    options = rng.permutation([label, *(drawn + (drawn >= label))]).tolist()
    listed = " ".join(f"{LETTERS[i]}. {classes[own].name}" for i, own in enumerate(options))
    # The wording is the paper's (Appendix D.2), since accuracy depends on it.
    text = (
        "You are an expert classifier. Based on the visual evidence in the image, select the most "
        f"appropriate category. Please choose ONE of the following: {listed}. Please respond ONLY "
        "with your answer wrapped in this format: <answer> LETTER </answer>."
    )
    return Question(text, options)
