"""The methods that come with the package, in the order of their rows in tables."""

from dataclasses import replace
from typing import Any

from methods.entry import Entry

_SCA = Entry(
    name="sca",
    title="SCA",
    kind="synthesizer",
    summary="Salient concept-aware generation (arXiv 2510.15194)",
    target="sca.synthesizer:Sca",
    settings="sca.settings:ScaSettings",
    uses_generator=True,
    uses_text=True,
)
_CLIP = {"library": "open_clip", "model": "timm/vit_base_patch16_clip_224.openai", "size": 224}
_DINOV2 = {"library": "transformers", "model": "facebook/dinov2-base", "size": 224}
_SD15 = {
    "model": "stable-diffusion-v1-5/stable-diffusion-v1-5",
    "size": 512,
    "gradient_checkpointing": True,
}


def _ablation(suffix: str, change: str, table: int, **changes: Any) -> Entry:
    return replace(
        _SCA,
        name=f"sca-{suffix}",
        title=f"SCA ({change})",
        summary=f"Ablation: {change} (Table {table})",
        inherits=("sca",),
        changes=changes,
    )


BUILT_IN = (
    Entry(
        name="vanilla",
        title="Vanilla",
        kind="mixer",
        summary="Real images only, with the augmentation that every method gets",
        target="baselines.vanilla:Vanilla",
    ),
    Entry(
        name="cutmix",
        title="CutMix",
        kind="mixer",
        summary="Pastes a box from one image into another (Yun et al., 2019)",
        target="baselines.cutmix:CutMix",
        settings="baselines.settings:CutMixSettings",
    ),
    Entry(
        name="mixup",
        title="Mixup",
        kind="mixer",
        summary="Blends pairs of images and their labels (Zhang et al., 2018)",
        target="baselines.mixup:Mixup",
        settings="baselines.settings:MixupSettings",
    ),
    Entry(
        name="copies",
        title="Copies",
        kind="synthesizer",
        summary="Control: a pool of the same size and balance, made of the real source images",
        target="baselines.copies:Copies",
        settings="methods.settings:SynthesizerSettings",
    ),
    Entry(
        name="da-fusion",
        title="DA-Fusion",
        kind="synthesizer",
        summary="Textual inversion, then image-to-image (Trabucco et al., 2024)",
        target="baselines.da_fusion:DaFusion",
        settings="baselines.settings:DaFusionSettings",
        aliases=("difffusion",),
        uses_generator=True,
    ),
    _SCA,
    _ablation("ce", "cross-entropy embedder", 6, embedder={"loss": "cross_entropy"}),
    _ablation("sd15", "SD 1.5", 6, generator=_SD15),
    _ablation("no-lora", "no LoRA", 6, adapter={"lora_rank": 0}),
    _ablation("mlp", "MLP projector", 6, adapter={"projector": "mlp"}),
    _ablation("zero-null", "zero null", 6, adapter={"null_concept": "zero"}),
    _ablation("clip", "plain CLIP", 12, embedder={"loss": None, "backbone": _CLIP}),
    _ablation("dinov2", "plain DINOv2", 12, embedder={"loss": None, "backbone": _DINOV2}),
    Entry(
        name="sca-probe",
        title="SCA probe",
        kind="learner",
        summary="No generation: a linear layer on SCA's embedder, started from CLIP (Table 13)",
        target="sca.probe:Probe",
        settings="sca.settings:ProbeSettings",
        inherits=("sca", "embedder"),
        changes={"embedder": {"backbone": _CLIP}},
    ),
    Entry(
        name="lws",
        title="LWS",
        kind="rebalancer",
        summary="Learns one scale for each class's logit (Kang et al., 2020)",
        target="baselines.lws:Lws",
        settings="baselines.settings:SecondStageSettings",
    ),
    Entry(
        name="crt",
        title="cRT",
        kind="rebalancer",
        summary="Trains the last layer anew on balanced batches (Kang et al., 2020)",
        target="baselines.crt:Crt",
        settings="baselines.settings:SecondStageSettings",
    ),
)
