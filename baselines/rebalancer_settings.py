"""What the re-balancers' settings share. LWS, cRT and PC Softmax need no more."""

from typing import ClassVar

from methods.search import SearchSpace, Times
from methods.settings import Recipe, Settings, Share

HEAD_RECIPE = Recipe(
    epochs=40, batch_size=512, optimiser="sgd", learning_rate=0.2, weight_decay=5e-4, warmup=0
)

HEAD_SPACE: SearchSpace = {
    "training.learning_rate": Times((0.1, 1 / 3, 1, 3, 10)),
    "training.weight_decay": Times((0.1, 1, 10)),
}


class SecondStageSettings(Settings):
    search_space: ClassVar[SearchSpace] = HEAD_SPACE

    training: Recipe = HEAD_RECIPE


class CountingSettings(Settings):
    real_share: Share = 0.8
    """With a pool, a class's size is this share of its real images and the rest of its new ones."""
