"""The methods that come with the package, in the order of their rows in tables."""

from dataclasses import replace
from functools import partial
from typing import Any

from methods.entry import MORE_REAL, ZERO_SHOT, Entry, Kind

_SCA = Entry(
    name="sca",
    title="SCA",
    kind="synthesizer",
    summary="Salient concept-aware generation (arXiv 2510.15194)",
    target="sca.synthesizer:Sca",
    settings="sca.settings:ScaSettings",
    uses_generator=True,
    uses_prompts=True,
    uses_captions=True,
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
        keeps_base="generator" in changes,
    )


def _baseline(kind: Kind, name: str, title: str, target: str, summary: str, **more: Any) -> Entry:
    """By default, the settings of `module:Class` are `module_settings:ClassSettings`."""
    more.setdefault("settings", f"baselines.{target.replace(':', '_settings:')}Settings")
    target = f"baselines.{target}"
    return Entry(name=name, title=title, kind=kind, summary=summary, target=target, **more)


_mixer = partial(_baseline, "mixer")
_peer = partial(_baseline, "synthesizer", uses_generator=True)
_rebalancer = partial(_baseline, "rebalancer")
_SECOND_STAGE = "baselines.rebalancer_settings:SecondStageSettings"

BUILT_IN = (
    Entry(
        name=ZERO_SHOT,
        title="Zero-shot",
        kind="mixer",
        summary="Control: a CLIP backbone or, in the vlm suite, that model, with no training",
        target="baselines.vanilla:Vanilla",
        settings="baselines.zero_shot_settings:ZeroShotSettings",
        hooks=frozenset(),
        needs_clip="any",
    ),
    Entry(
        name="vanilla",
        title="Vanilla",
        kind="mixer",
        summary="Real images only, with the augmentation that every method gets",
        target="baselines.vanilla:Vanilla",
        hooks=frozenset(),
    ),
    _mixer("cutmix", "CutMix", "cutmix:CutMix", "Pastes a box between images (Yun et al., 2019)"),
    _mixer("mixup", "Mixup", "mixup:Mixup", "Blends images and their labels (Zhang et al., 2018)"),
    _mixer("cmo", "CMO", "cmo:Cmo", "CutMix with boxes from the rare classes (Park et al., 2022)"),
    _mixer(
        "logit-adjusted",
        "Logit-adjusted",
        "logit_adjusted:LogitAdjusted",
        "Adds the log of the classes' prior to the logits in training (Menon et al., 2021)",
        hooks=frozenset({"loss"}),
    ),
    _mixer(
        "trivialaugment",
        "TrivialAugment",
        "trivial_augment:TrivialAugment",
        "One random operation in place of RandAugment (Müller and Hutter, 2021)",
        hooks=frozenset({"augment"}),
    ),
    _baseline(
        "learner",
        "lift",
        "LIFT",
        "lift:Lift",
        "Small adapters in a frozen CLIP ViT, and a head made of text (Shi et al., 2024)",
        needs_clip="vit",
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
        name=MORE_REAL,
        title="More real",
        kind="synthesizer",
        summary="Control, the ceiling: such a pool of real images that the split leaves out",
        target="baselines.copies:Copies",  # Its `keep` keeps every image.
        settings="methods.settings:SynthesizerSettings",
    ),
    _baseline(
        "synthesizer",
        "cut-paste",
        "Cut-paste",
        "cut_paste:CutPaste",
        "Control: each photo's object on another's background, with no generator",
    ),
    _peer(
        "text-to-image",
        "Text-to-image",
        "text_to_image:TextToImage",
        "Control: the generator as it comes, from the run's prompts with the class's name",
        uses_prompts=True,
    ),
    _peer(
        "real-guidance",
        "Real-Guidance",
        "real_guidance:RealGuidance",
        "Light image-to-image with the class's name (He et al., 2023)",
    ),
    _peer(
        "da-fusion",
        "DA-Fusion",
        "da_fusion:DaFusion",
        "Textual inversion, then image-to-image (Trabucco et al., 2024)",
        aliases=("difffusion",),
    ),
    _peer(
        "diff-mix",
        "Diff-Mix",
        "diff_mix:DiffMix",
        "Class words with LoRA; turns one class's images into another's (Wang et al., 2024)",
    ),
    _peer(
        "diff-aug",
        "Diff-Aug",
        "diff_mix:DiffMix",
        "Diff-Mix within each class",
        inherits=("diff-mix",),
        changes={"sources": "own_class"},
    ),
    _peer(
        "diff-ii",
        "Diff-II",
        "diff_ii:DiffIi",
        "Interpolates between two inverted images of a class (Wang and Chen, 2024)",
        inherits=("diff-mix", "generator", "sampling", "tuning"),
        fitted_by="baselines.diff_mix:DiffMix",
        uses_prompts=True,
    ),
    _peer(
        "datadream",
        "DataDream",
        "datadream:DataDream",
        "LoRA on the U-Net and the text encoder, then text-to-image (Kim et al., 2024)",
    ),
    _peer("gif", "GIF", "gif:Gif", "Light image-to-image that CLIP steers (Zhang et al., 2023)"),
    _peer(
        "diffusemix",
        "DiffuseMix",
        "diffusemix:DiffuseMix",
        "Half a photo, half its restyled copy, and a fractal (Islam et al., 2024)",
        keeps_base=True,
    ),
    _peer(
        "ip-adapter",
        "IP-Adapter",
        "ip_adapter:IpAdapter",
        "The published image-prompt adapter, untrained (Ye et al., 2023)",
        keeps_base=True,
        uses_prompts=True,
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
    _rebalancer(
        "lws",
        "LWS",
        "lws:Lws",
        "Learns one scale for each class's logit (Kang et al., 2020)",
        settings=_SECOND_STAGE,
    ),
    _rebalancer(
        "crt",
        "cRT",
        "crt:Crt",
        "Trains the last layer anew on balanced batches (Kang et al., 2020)",
        settings=_SECOND_STAGE,
    ),
    _rebalancer("las", "LAS", "las:Las", "LWS with label-aware smoothing (Zhong et al., 2021)"),
    _rebalancer(
        "ride",
        "RIDE-3",
        "ride:Ride",
        "Three cosine experts that are pushed apart (Wang et al., 2021)",
    ),
    _rebalancer(
        "pc-softmax",
        "PC Softmax",
        "pc_softmax:PcSoftmax",
        "Takes the training prior out of the logits (Hong et al., 2021)",
        settings="baselines.rebalancer_settings:CountingSettings",
    ),
    _rebalancer(
        "tau-norm",
        "Tau-norm",
        "tau_norm:TauNorm",
        "Evens out the lengths of the classes' weights (Kang et al., 2020)",
    ),
)
