"""The built-in scene bank, for datasets that bring no scenes of their own."""

SCENES = (
    *("in a garden", "in a meadow", "in a forest", "in a park", "in a field", "in the desert"),
    *("on a beach", "by a lake", "by a river", "in the mountains", "on a farm", "on a street"),
    *("in a courtyard", "on a terrace", "in a bright room", "by a window", "by a brick wall"),
    *("on grass", "on sand", "on gravel", "on a wooden surface", "among fallen leaves"),
    *("in the rain", "in the snow", "in the fog", "under a blue sky", "under a cloudy sky"),
    *("at sunrise", "at sunset", "at night", "in the shade", "in harsh sunlight"),
    *("against a plain background", "against a dark background", "with a blurred background"),
    *("seen from above", "seen from the side", "seen from a distance", "in close-up"),
    "lit from behind",
)
