"""CutMix's settings, which are Mixup's but for the share of batches."""

from baselines.mixup_settings import MixupSettings
from methods.settings import Share


class CutMixSettings(MixupSettings):
    probability: Share = 0.3
