"""A tiny Qwen2.5-VL with random weights, so that the `smoke` profile can run the `vlm` suite."""

from pathlib import Path

import torch
import transformers
from tokenizers import pre_tokenizers

ROLES = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
MARKS = ("vision_start", "vision_end", "image_pad", "video_pad")
TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% for part in turn.content %}"
    "{{ '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}"
    "{% endfor %}<|im_end|>\n{% endfor %}{{ '<|im_start|>assistant\\n' if add_generation_prompt }}"
)


def make_qwen(out: Path) -> None:
    vocabulary = {token: i for i, token in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    tokenizer = transformers.Qwen2Tokenizer(
        vocab=vocabulary, merges=[], eos_token=ROLES[2], pad_token=ROLES[0]
    )
    tokenizer.add_tokens([ROLES[1], *(f"<|{mark}|>" for mark in MARKS)], special_tokens=True)
    ids = {
        f"{mark.removesuffix('_pad')}_token_id": tokenizer.convert_tokens_to_ids(f"<|{mark}|>")
        for mark in MARKS
    }
    widths = {"hidden_size": 32, "intermediate_size": 32}
    config = transformers.Qwen2_5_VLConfig(
        text_config={
            **widths,
            **{"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1},
            "vocab_size": len(tokenizer),
            "rope_parameters": {
                "rope_type": "default",
                "rope_theta": 1e6,
                "mrope_section": [2, 3, 3],
            },
            **{"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id},
            "pad_token_id": tokenizer.pad_token_id,
        },
        vision_config={
            **widths,
            **{"depth": 2, "num_heads": 2, "out_hidden_size": 32, "fullatt_block_indexes": [1]},
        },
        **ids,
    )
    torch.manual_seed(0)
    transformers.Qwen2_5_VLForConditionalGeneration(config).half().save_pretrained(out)
    transformers.Qwen2_5_VLProcessor(
        transformers.Qwen2VLImageProcessor(),
        tokenizer,
        transformers.Qwen2VLVideoProcessor(),
        chat_template=TEMPLATE,
    ).save_pretrained(out)
