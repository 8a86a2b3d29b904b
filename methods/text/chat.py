"""Language models behind one call: from a batch of conversations to a reply for each."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from methods.model_files import NO_CODE
from methods.seeds import stable_seed
from methods.settings import TextModelSettings
from methods.text.settings import KEYS, Endpoint
from methods.workspace import locate

Conversation = list[dict[str, str]]
Chat = Callable[[Sequence[Conversation]], Sequence[str | RuntimeError]]
"""A reply that failed is its error, so that the others of its batch are not lost."""

LOCAL_TOKENS = 240
HOSTED_TOKENS = 1024
DECLINED = (400, 422)
"""These statuses are about one request, as when a content filter objects to a class's name."""
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
"""What reading a reply of another shape raises."""


class LocalChat:
    def __init__(self, settings: TextModelSettings) -> None:
        from transformers import AutoModelForCausalLM, AutoTokenizer

        from methods import hardware

        folder = locate(settings.model)
        self.tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left", **NO_CODE)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.model = AutoModelForCausalLM.from_pretrained(
            folder, use_safetensors=True, dtype=hardware.dtype(), **NO_CODE
        ).to(hardware.device())

    def __call__(self, conversations: Sequence[Conversation]) -> list[str]:
        import torch

        inputs = self.tokenizer.apply_chat_template(
            list(conversations),
            add_generation_prompt=True,
            padding=True,
            return_dict=True,
            return_tensors="pt",
        ).to(self.model.device)
        torch.manual_seed(stable_seed("chat", repr(conversations)))
        ids = self.model.generate(
            **inputs, max_new_tokens=LOCAL_TOKENS, do_sample=True, temperature=0.8, top_p=0.95
        )[:, inputs["input_ids"].shape[1] :]
        texts = self.tokenizer.batch_decode(ids, skip_special_tokens=True)
        ended = (row[-1] in self.tokenizer.all_special_ids for row in ids.tolist())
        return [_whole_lines(text, whole) for text, whole in zip(texts, ended, strict=True)]


class HostedChat:
    """Through the official clients, which wait out rate limits."""

    def __init__(self, settings: Endpoint) -> None:
        self.settings, self.library = settings, import_module(settings.api)
        client = self.library.Anthropic if settings.api == "anthropic" else self.library.OpenAI
        self.client = client(
            api_key=os.environ[KEYS[settings.api]],
            base_url=settings.url,
            max_retries=settings.retries,
            timeout=settings.timeout,
        )

    def __call__(self, conversations: Sequence[Conversation]) -> list[str | RuntimeError]:
        with ThreadPoolExecutor(self.settings.concurrency) as threads:
            return list(threads.map(self._reply, conversations))

    def _reply(self, conversation: Conversation) -> str | RuntimeError:
        try:
            return self._ask({"model": self.settings.model, "messages": conversation})
        except (*MALFORMED, self.library.APIResponseValidationError):
            return ""  # A malformed reply counts as empty, so the writer asks again.
        except self.library.APIError as error:
            if getattr(error, "status_code", None) in DECLINED:
                return ""
            cause = f"HTTP {error.status_code}" if hasattr(error, "status_code") else "no answer"
        # Without the error's own text, in which a server may echo the key.
        return RuntimeError(
            f"The {self.settings.api} endpoint failed ({cause}). Check prompts.endpoint and "
            f"{KEYS[self.settings.api]}, and run again: the prompts so far are kept."
        )

    def _ask(self, request: dict[str, Any]) -> str:
        if self.settings.api == "anthropic":
            reply = self.client.messages.create(**request, max_tokens=HOSTED_TOKENS)
            text = "".join(block.text for block in reply.content if block.type == "text")
            return _whole_lines(text, reply.stop_reason != "max_tokens")
        # No limit on tokens, since compatible servers disagree on its name.
        choice = self.client.chat.completions.create(**request).choices[0]
        return _whole_lines(choice.message.content.strip(), choice.finish_reason != "length")


def _whole_lines(text: str, ended: bool) -> str:
    """A reply that ran out of tokens loses its last, broken line."""
    return text if ended else text.rpartition("\n")[0]
