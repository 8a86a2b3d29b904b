"""The code that a stage can run: the definitions that its function and its arguments lead to."""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import packages_distributions, version

from benchmarks.engine.source import ON_IMPORT, Module, is_ours, module_name, read_module, sources
from methods.loading import place_of

LIBRARIES = (
    *("torch", "torchvision", "diffusers", "transformers", "peft", "timm", "open_clip_torch"),
    *("numpy", "pillow"),
)
"""Another version of these only rounds differently. Records state them, and no key holds them."""
NOT_IN_KEYS = {
    *LIBRARIES,
    *("PIL", "open_clip", "scipy", "accelerate", "tokenizers", "safetensors"),
    *("anthropic", "openai", "cachetools", "filelock", "huggingface_hub", "joblib", "psutil"),
    *("pydantic", "rich", "tqdm"),
    *sys.stdlib_module_names,
}
"""These are import names. Any other library, such as a metric's, counts as code."""


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=12).hexdigest()


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


@dataclass(frozen=True)
class Code:
    """No digest here depends on the names or places of files, so that code can be moved."""

    targets: tuple[str, ...]
    """Where it starts, each as `module:name` or `file.py:name`."""
    digest: str
    """Covers our definitions and `libraries`."""
    plug_ins: str
    """A digest of the whole of the user's files among them."""
    parts: Mapping[str, str]
    """Each definition's digest by `module:name`, for saying what has changed."""
    libraries: Mapping[str, str]
    """The versions of those that it uses and that count as code."""


@cache
def code_of(*targets: str) -> Code:
    places = set(map(place_of, targets))
    files = {name: path for place in places for name, path in sources(place).items()}
    search = _Search({name: read_module(name, path) for name, path in files.items()})
    for target in targets:
        search.follow(f"{module_name(place_of(target))}.{target.rpartition(':')[2]}")
    search.finish()
    libraries = {
        library: version(library)
        for name in sorted(search.outside - NOT_IN_KEYS)
        for library in _distributions().get(name, ())
    }
    ours = {key: text for key, text in search.reached.items() if is_ours(key[0])}
    theirs = sorted(module.text for name, module in search.modules.items() if not is_ours(name))
    return Code(
        targets,
        digest(repr((sorted(ours.values()), libraries))),
        digest(repr(theirs)),
        {f"{module}:{name}": digest(search.text(module, name)) for module, name in sorted(ours)},
        libraries,
    )


@cache
def _distributions() -> Mapping[str, list[str]]:
    return packages_distributions()


class _Search:
    """Follows names from one definition to the next."""

    def __init__(self, modules: Mapping[str, Module]) -> None:
        self.modules = modules
        self.reached: dict[tuple[str, str], str] = {}
        """For each module and name, a digest of its text and of what the names in it stand for."""
        self.outside: set[str] = set()
        """The libraries that were reached."""
        self._words: set[str] = set()
        self._waiting = [
            (name, defined)
            for name, module in modules.items()
            for defined in module.definitions
            # A user's file counts whole, since we cannot know how it finds its own parts.
            if defined == ON_IMPORT or not is_ours(name)
        ]

    def text(self, module: str, name: str) -> str:
        return self.modules[module].definitions[name].text

    def follow(self, dotted: str) -> list[str]:
        """Queues what a full name stands for. Returns its source, or a library's name for it."""
        parts = dotted.split(".")
        for length in range(len(parts), 0, -1):
            if (module := ".".join(parts[:length])) in self.modules:
                # A module that is passed around as a whole may be asked for anything.
                names = [".".join(parts[length:])] if parts[length:] else self._all_in(module)
                return [text for name in names for text in self._follow_in(module, name)]
        self.outside.add(parts[0])
        return [dotted]

    def finish(self) -> None:
        while self._waiting:
            if (key := self._waiting.pop()) not in self.reached:
                module, name = key
                definition = self.modules[module].definitions[name]
                meanings = [self._follow_in(module, used) for used in sorted(definition.names)]
                self.reached[key] = digest(repr((definition.text, meanings)))
                self._words |= definition.words
                for first, *attributes in (used.split(".") for used in definition.names):
                    if not self._is_library(module, first):  # `ImageOps.fit` is no `fit` of ours.
                        self._words.update(attributes)
            if not self._waiting:
                self._waiting += self._called_methods()

    def _is_library(self, module: str, name: str) -> bool:
        packages = [full.partition(".")[0] for full in self.modules[module].imports.get(name, ())]
        return bool(packages) and not any(package in self.modules for package in packages)

    def _all_in(self, module: str) -> list[str]:
        return sorted(name for name in self.modules[module].definitions if "." not in name)

    def _follow_in(self, module: str, dotted: str) -> list[str]:
        """As `follow`, for a name as that module's code writes it."""
        name, dot, attributes = dotted.partition(".")
        texts = []
        if name in self.modules[module].definitions:
            self._waiting.append((module, name))
            texts.append(self.text(module, name))
        for meaning in sorted(set(self.modules[module].imports.get(name, ()))):
            # A package's `from . import part` leads to itself if that part does not exist.
            if meaning != f"{module}.{name}" or meaning in self.modules:
                texts += self.follow(meaning + dot + attributes)
        return texts

    def _called_methods(self) -> Iterator[tuple[str, str]]:
        for module, source in self.modules.items():
            for name in source.definitions:
                owner, _, method = name.partition(".")
                is_called = method and method in self._words and (module, owner) in self.reached
                if is_called and (module, name) not in self.reached:
                    yield module, name
