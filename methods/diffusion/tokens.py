"""Textual inversion for many classes at once: one new word for each, in each text encoder."""

import torch
from torch import Tensor, nn

from methods.diffusion.base import DiffusionBase
from methods.text.prompts import class_word


class _ExtendedEmbedding(nn.Module):
    """A frozen vocabulary and a small table of new words, which alone is trained."""

    def __init__(self, vocabulary: nn.Embedding, new: nn.Embedding, first_id: int) -> None:
        super().__init__()
        self.vocabulary, self.new, self.first_id = vocabulary, new, first_id

    def forward(self, ids: Tensor) -> Tensor:
        is_new = ids >= self.first_id
        vectors = self.vocabulary(ids.masked_fill(is_new, 0))
        return vectors.index_put((is_new,), self.new(ids[is_new] - self.first_id))


def add_class_words(
    base: DiffusionBase, classes: int, initial_word: str, sparse: bool = True
) -> nn.ModuleList:
    """Teach `base` the words of `class_word`, and return their tables.

    With `sparse` gradients a word moves only in the steps that show its class, as it would in a
    run of its own.
    """
    tables = nn.ModuleList()
    for tokenizer, encoder in zip(base.tokenizers, base.text_encoders, strict=True):
        vocabulary = encoder.get_input_embeddings()
        pieces = tokenizer.encode(initial_word, add_special_tokens=False)
        if len(pieces) > 1 and initial_word in (entries := tokenizer.get_vocab()):
            # It is an entry that never ends a word, as Diff-Mix's is, so no text encodes to it.
            pieces = [entries[initial_word]]
        initial = vocabulary.weight[pieces]
        rows = torch.stack([initial.mean(0)] * classes)
        tables.append(table := nn.Embedding.from_pretrained(rows, freeze=False, sparse=sparse))
        first_id = len(tokenizer)
        tokenizer.add_tokens([class_word(label) for label in range(classes)])
        encoder.set_input_embeddings(_ExtendedEmbedding(vocabulary, table, first_id))
        # SDXL's configs make CLIP pool at the largest id, which would now be a new word's.
        getattr(encoder, "text_model", encoder).eos_token_id = tokenizer.eos_token_id
    return tables
