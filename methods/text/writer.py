"""Has a language model write each class's prompts: batched, checked, and without repeats."""

import re
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

from methods.data.images import Category
from methods.errors import few
from methods.seeds import pick, random_for
from methods.text.chat import Chat, Conversation
from methods.text.prompts import PLACE, mentions, photo_of
from methods.text.scenes import ANYWHERE, SCENES
from methods.workspace import current

PER_REPLY = 8
PATIENCE = 6
"""A class is given up after this many replies in a row with nothing new."""
MAX_WORDS = 40
"""CLIP's text encoders read 77 tokens."""

_EXAMPLE = (
    Category("golden retriever", "dog"),
    "A golden retriever running along a beach at sunset.\n"
    "A golden retriever lying on a rug beside a fireplace.\n"
    "A close-up of a golden retriever in fresh snow.",
)
_MARKUP = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+|[*\"“”`]")
_CHATTER = re.compile(r":$|\b(?:descriptions?|sorry)\b|^(?:I|Here|Sure)\b")


def _question(category: Category, count: int, hint: str) -> str:
    return (
        f"Write {count} short descriptions of different photos, one on each line. Each has a "
        f'{category.name} (a kind of {category.meta}) in the foreground, says "{category.name}", '
        f"and has a different, plausible background or light, for example {hint}. "
        "Say nothing of its own colours or shape."
    )


def conversation(category: Category, attempt: int) -> Conversation:
    """Each attempt has its own hint, so that replies differ even from a server without chance."""
    rng = random_for("hint", category.name, attempt)
    hint = " or ".join(pick(rng, SCENES) for _ in range(2))
    example, answer = _EXAMPLE
    return [
        {"role": "user", "content": _question(example, 3, "at sunset")},
        {"role": "assistant", "content": answer},
        {"role": "user", "content": _question(category, PER_REPLY, hint)},
    ]


def usable_lines(reply: str, name: str) -> list[str]:
    """Those that name the class, say more than that, and are no remark to the reader."""
    lines = (" ".join(_MARKUP.sub("", line).split()) for line in reply.splitlines())
    return [
        line
        for line in lines
        if mentions(line, name)
        and len(name.split()) + 3 <= len(line.split()) <= MAX_WORDS
        and not _CHATTER.search(line)
    ]


@dataclass
class _Draft:
    prompts: dict[str, str] = field(default_factory=dict)
    """The prompts by their words alone, so that case and punctuation make no new one."""
    attempts: int = 0
    barren: int = 0

    def add(self, lines: Sequence[str]) -> None:
        before = len(self.prompts)
        for line in lines:
            self.prompts.setdefault(" ".join(re.findall(r"\w+", line.casefold())), line)
        self.attempts += 1
        self.barren = 0 if len(self.prompts) > before else self.barren + 1


def write_prompts(
    chat: Chat, classes: Sequence[Category], wanted: Sequence[int], batch_size: int
) -> list[list[str]]:
    """Up to `wanted` prompts for each class, and at least one. Replies are paid for only once."""
    workspace, drafts = current(), [_Draft() for _ in classes]
    replies = _Replies(workspace.checkpoints)
    while short := [
        index
        for index, (draft, count) in enumerate(zip(drafts, wanted, strict=True))
        if len(draft.prompts) < count and draft.barren < PATIENCE
    ]:
        done = sum(min(len(d.prompts), count) for d, count in zip(drafts, wanted, strict=True))
        for batch in batched(short, batch_size, strict=False):
            workspace.report("prompts", done, sum(wanted))
            asked = [(classes[index], drafts[index].attempts) for index in batch]
            for index, reply in zip(batch, replies.to(asked, chat), strict=True):
                drafts[index].add(usable_lines(reply, classes[index].name))
    workspace.report("prompts", sum(wanted), sum(wanted))
    failed = [c for c, d, n in zip(classes, drafts, wanted, strict=True) if n and not d.prompts]
    if failed and not any(draft.prompts for draft in drafts):
        replies.forget(failed)  # The next run then asks again.
        raise RuntimeError(
            f"The language model wrote no usable prompt for '{failed[0].name}' or any other class "
            f"in {PATIENCE} replies. Check its name, name a stronger one, or give prompts.file."
        )
    if failed:
        workspace.warn(
            f"The language model wrote no usable prompt for {few(c.name for c in failed)}, so "
            "built-in scenes are used there."
        )
    built_in = [photo_of(PLACE, scene) for scene in ANYWHERE]
    return [(list(d.prompts.values()) or built_in)[:n] for d, n in zip(drafts, wanted, strict=True)]


class _Replies:
    """Every reply so far, kept where it outlives a crash. Two classes may share a name."""

    def __init__(self, folder: Path | None) -> None:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(folder / "replies.db" if folder else ":memory:")
        self.db.execute(
            "CREATE TABLE IF NOT EXISTS replies (kind, attempt, text, PRIMARY KEY (kind, attempt))"
        )

    def to(self, asked: Sequence[tuple[Category, int]], chat: Chat) -> list[str]:
        if new := [question for question in asked if self._find(*question) is None]:
            texts = chat([conversation(*question) for question in new])
            answered = zip(new, texts, strict=True)
            rows = [(repr(c), n, text) for (c, n), text in answered if isinstance(text, str)]
            with self.db:
                self.db.executemany("REPLACE INTO replies VALUES (?, ?, ?)", rows)
            if error := next((text for text in texts if not isinstance(text, str)), None):
                raise error
        return [self._find(*question) or "" for question in asked]

    def _find(self, category: Category, attempt: int) -> str | None:
        query = "SELECT text FROM replies WHERE kind = ? AND attempt = ?"
        row = self.db.execute(query, (repr(category), attempt)).fetchone()
        return row and row[0]

    def forget(self, categories: Sequence[Category]) -> None:
        with self.db:
            kinds = [(repr(category),) for category in categories]
            self.db.executemany("DELETE FROM replies WHERE kind = ?", kinds)
