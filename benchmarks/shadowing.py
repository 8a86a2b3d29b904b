"""A user's folder may hold a package with the name of one of ours, such as `baselines`."""

import sys
from importlib.machinery import PathFinder
from pathlib import Path

OUR_PACKAGES = ("benchmarks", "methods", "sca", "baselines")
ROOT = Path(__file__).resolve().parents[1]
"""The folder that holds them."""


def namesake_in(folder: str) -> str | None:
    """The file there that Python would import in place of one of our packages, if any."""
    if Path(folder).resolve() == ROOT:
        return None
    specs = (PathFinder.find_spec(name, [folder]) for name in OUR_PACKAGES)
    return next((spec.origin for spec in specs if spec and spec.origin), None)


def put_ours_first() -> None:
    """`python -m` starts the search for modules in the current folder. It may end there instead."""
    if namesake_in(sys.path[0]):
        sys.path.append(sys.path.pop(0))


def refuse_namesakes() -> None:
    """Raises ImportError if a package of the user's hides one of ours."""
    for folder in sys.path:
        if Path(folder).resolve() == ROOT:
            return
        if namesake := namesake_in(folder):
            raise ImportError(
                f"{namesake} hides sca-bench's package of the same name. Rename it, or use the "
                "command line, which runs beside it."
            )
