"""A CLIP tokenizer small enough to ship: whole words for the corpus, bytes for the rest."""

import json

from tokenizers import pre_tokenizers, trainers
from transformers import CLIPTokenizer

from benchmarks.miniature import corpus
from methods.seeds import random_for

CONTEXT = 32
_WORD_END = "</w>"


def build_tokenizer() -> CLIPTokenizer:
    rng = random_for("vocabulary")
    captions = [corpus.caption(bird, rng, unknown_names=False) for bird in corpus.birds(0, 4000)]
    learner = CLIPTokenizer().backend_tokenizer
    trainer = trainers.BpeTrainer(end_of_word_suffix=_WORD_END, show_progress=False)
    learner.train_from_iterator([*captions, *corpus.known_names().values()], trainer)
    merges = [tuple(pair) for pair in json.loads(learner.to_str())["model"]["merges"]]
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    # As in CLIP, the end token comes last: the text towers find it as the largest id.
    tokens = dict.fromkeys(
        [
            *letters,
            *(letter + _WORD_END for letter in letters),
            *("".join(pair) for pair in merges),
            *("<|startoftext|>", "<|endoftext|>"),
        ]
    )
    vocab = {token: index for index, token in enumerate(tokens)}
    return CLIPTokenizer(vocab=vocab, merges=merges, model_max_length=CONTEXT)
