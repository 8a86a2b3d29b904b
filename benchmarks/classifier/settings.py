"""The classifier's settings: one set for each backbone, shared by all methods."""

from methods.settings import Augmentation, EncoderSettings, Recipe, Settings, Share


class ClassifierSettings(Settings):
    encoder: EncoderSettings
    training: Recipe
    augmentation: Augmentation = Augmentation()
    label_smoothing: Share = 0.1
