"""Tiny random models of the real classes, in folders laid out as the published ones are.

What is not size follows the published configurations: see docs/models.md.
"""

import json

import diffusers
import open_clip
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import pre_tokenizers

from benchmarks.engine.models import SHIPPED

WIDTHS = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
LAYERS = {**WIDTHS, "num_hidden_layers": 2}
BETAS = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
CLIP_STATISTICS = {"mean": open_clip.OPENAI_DATASET_MEAN, "std": open_clip.OPENAI_DATASET_STD}


def _text_tower(kind, pad_token, activation):
    tokenizer = transformers.CLIPTokenizer.from_pretrained(
        SHIPPED / "miniature-sdxl" / "tokenizer", model_max_length=77, pad_token=pad_token
    )
    # The published configs carry these ids, which are not their tokenizers'.
    ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    config = transformers.CLIPTextConfig(
        vocab_size=len(tokenizer), projection_dim=32, hidden_act=activation, **LAYERS, **ids
    )
    return kind(config), tokenizer


def _vae(scaling_factor):
    return diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(8, 8, 16, 16),
        norm_num_groups=4,
        scaling_factor=scaling_factor,
    )


def _unet(**options):
    return diffusers.UNet2DConditionModel(
        sample_size=4, block_out_channels=(32, 64), layers_per_block=1, norm_num_groups=8, **options
    )


def sdxl(folder):
    """Only its half-precision files, as many people download it."""
    first = _text_tower(transformers.CLIPTextModel, "<|endoftext|>", "quick_gelu")
    second = _text_tower(transformers.CLIPTextModelWithProjection, "!", "gelu")
    unet = _unet(
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        transformer_layers_per_block=(1, 2),
        attention_head_dim=(2, 4),
        cross_attention_dim=64,
        use_linear_projection=True,
        addition_embed_type="text_time",
        addition_time_embed_dim=8,
        projection_class_embeddings_input_dim=32 + 6 * 8,
    )
    scheduler = diffusers.EulerDiscreteScheduler(
        **BETAS, steps_offset=1, timestep_spacing="leading"
    )
    pipeline = diffusers.StableDiffusionXLPipeline(
        _vae(0.13025), first[0], second[0], first[1], second[1], unet, scheduler
    )
    pipeline.to(torch.float16, silence_dtype_warnings=True).save_pretrained(folder, variant="fp16")


def sd15(folder, kind=diffusers.StableDiffusionPipeline, channels=4):
    """Its index names a safety checker that is not there, since we download none."""
    unet = _unet(
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=32,
        in_channels=channels,
    )
    scheduler = diffusers.PNDMScheduler(**BETAS, skip_prk_steps=True, steps_offset=1)
    tower = _text_tower(transformers.CLIPTextModel, "<|endoftext|>", "quick_gelu")
    kind(
        _vae(0.18215), *tower, unet, scheduler, None, None, requires_safety_checker=False
    ).save_pretrained(folder)
    index = json.loads((folder / "model_index.json").read_text())
    del index["requires_safety_checker"]
    index["safety_checker"] = ["stable_diffusion", "StableDiffusionSafetyChecker"]
    index["feature_extractor"] = ["transformers", "CLIPImageProcessor"]
    (folder / "model_index.json").write_text(json.dumps(index))


def pix2pix(folder):
    sd15(folder, diffusers.StableDiffusionInstructPix2PixPipeline, channels=8)


def ip_adapter(folder):
    """For `sd15`: its four cross-attentions, in the order down, up, up, middle."""
    config = transformers.CLIPVisionConfig(
        **LAYERS, image_size=28, patch_size=14, projection_dim=16
    )
    config.initializer_range = 0.5
    transformers.CLIPVisionModelWithProjection(config).save_pretrained(
        folder / "models/image_encoder"
    )
    shapes = {
        "proj.weight": (4 * 32, 16),
        "proj.bias": (128,),
        "norm.weight": (32,),
        "norm.bias": (32,),
    }
    weights = {f"image_proj.{name}": torch.randn(shape) for name, shape in shapes.items()}
    for number, width in enumerate((32, 32, 32, 64)):
        for part in "kv":
            weights[f"ip_adapter.{2 * number + 1}.to_{part}_ip.weight"] = torch.randn(width, 32)
    save_file(weights, folder / "models/ip-adapter_sd15.safetensors")


def dinov2(folder):
    config = transformers.Dinov2Config(**LAYERS, image_size=70, patch_size=14)
    transformers.Dinov2Model(config).save_pretrained(folder)
    statistics = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    transformers.BitImageProcessor(**statistics).save_pretrained(folder)


def _clip(folder, vision):
    text = {"context_length": 77, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1}
    config = {"embed_dim": 16, "quick_gelu": True, "vision_cfg": vision, "text_cfg": text}
    (folder / "open_clip_config.json").write_text(
        json.dumps({"model_cfg": config, "preprocess_cfg": CLIP_STATISTICS})
    )
    model = open_clip.create_model(f"local-dir:{folder}", load_weights=False)
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")


def clip_vit(folder):
    """As in the published repository, timm reads the same weights as open_clip."""
    _clip(folder, {"image_size": 32, "layers": 2, "width": 64, "patch_size": 16})
    config = {
        "architecture": "vit_base_patch16_clip_224",
        "num_classes": 16,
        "model_args": {"img_size": 32, "depth": 2, "embed_dim": 64, "num_heads": 1},
        "pretrained_cfg": {"classifier": "head", "num_classes": 16, **CLIP_STATISTICS},
    }
    (folder / "config.json").write_text(json.dumps(config))


def clip_resnet(folder):
    _clip(folder, {"image_size": 32, "layers": [1, 1, 1, 1], "width": 8, "patch_size": None})


def _byte_tokenizer():
    tokens = ["<s>", "<pad>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    specials = {"bos_token": "</s>", "eos_token": "</s>", "unk_token": "</s>", "pad_token": "<pad>"}
    vocabulary = {token: index for index, token in enumerate(tokens)}
    return transformers.GPT2Tokenizer(vocab=vocabulary, merges=[], **specials)


def blip2(folder):
    """In shards, as the published one is."""
    images = transformers.BlipImageProcessor(size={"height": 28, "width": 28})
    processor = transformers.Blip2Processor(images, _byte_tokenizer(), num_query_tokens=4)
    text = {"model_type": "opt", "vocab_size": len(processor.tokenizer), "ffn_dim": 64, **LAYERS}
    config = transformers.Blip2Config(
        vision_config={**LAYERS, "image_size": 28, "patch_size": 14, "initializer_range": 0.5},
        qformer_config={**LAYERS, "initializer_range": 0.5},
        text_config={**text, "word_embed_proj_dim": 32, "init_std": 0.5},
        num_query_tokens=4,
        image_token_index=processor.tokenizer.convert_tokens_to_ids("<image>"),
    )
    model = transformers.Blip2ForConditionalGeneration(config)
    model.save_pretrained(folder, max_shard_size="200KB")
    processor.save_pretrained(folder)


def llava(folder):
    """A captioner that must be asked, through a chat template."""
    tokenizer = _byte_tokenizer()
    tokenizer.add_tokens(["<image>"], special_tokens=True)
    processor = transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size={"shortest_edge": 28}, crop_size=28),
        tokenizer,
        patch_size=14,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template="<image>{{ messages[0].content[1].text }}",
    )
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(**LAYERS, image_size=28, patch_size=14),
        text_config=transformers.LlamaConfig(
            **LAYERS, vocab_size=len(tokenizer), initializer_range=0.5
        ),
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    transformers.LlavaForConditionalGeneration(config).save_pretrained(folder)
    processor.save_pretrained(folder)


def build_all(root):
    folders = {}
    for build in (sdxl, sd15, pix2pix, ip_adapter, dinov2, clip_vit, clip_resnet, blip2, llava):
        torch.manual_seed(0)
        folders[build.__name__] = folder = root / build.__name__
        folder.mkdir()
        build(folder)
    return folders
