"""Real-Guidance's settings, with its authors' values as defaults."""

from baselines.diff_mix_settings import DIFF_MIX_RULE
from methods.settings import EditSettings, PoolRule, Strengths


class RealGuidanceSettings(EditSettings):
    """The values are those with which Diff-Mix's authors ran it. The original is on GLIDE."""

    authors: PoolRule | None = DIFF_MIX_RULE
    strengths: Strengths = (0.1,)
