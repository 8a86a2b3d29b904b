"""CMO's settings, with its authors' values as defaults."""

from typing import Annotated

from pydantic import Field

from baselines.mixup_settings import MixupSettings


class CmoSettings(MixupSettings):
    plain_share: Annotated[float, Field(ge=0, lt=0.5)] = 0.03
    """It is off for this share of the steps at each end: its authors' 3 epochs of 100."""
