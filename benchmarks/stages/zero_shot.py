"""CLIP as it comes: a last layer made of the classes' names, with no image seen."""

from pathlib import Path

from benchmarks.stages import specs
from benchmarks.stages.classifier_model import save_head
from benchmarks.stages.outputs import LOSSES
from methods.encoders import Clip
from methods.learners import linear_layer


def name_classes(out: Path, spec: specs.NameClasses) -> None:
    # An image's length scales all of its logits alike, so they rank as its cosines do.
    save_head(linear_layer(Clip(spec.encoder).class_features(spec.prompt, spec.classes)), out)
    LOSSES.write(out, [])
