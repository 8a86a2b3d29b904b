"""The pages of the manual, and the commands in them."""

import re
import shlex
from pathlib import Path
from string import Template

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def commands(page):
    """The arguments of each `python -m benchmarks` in its shell blocks."""
    variables = {}
    for block in re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        for line in block.replace("\\\n", "").splitlines():
            line = Template(line).safe_substitute(variables)
            if assigned := re.fullmatch(r"([A-Z]+)=(.*)", line):
                (variables[assigned[1]],) = shlex.split(assigned[2])
            elif "python -m benchmarks " in line:
                rest = line.partition("python -m benchmarks ")[2].partition(" > ")[0]
                yield shlex.split(rest, comments=True)
