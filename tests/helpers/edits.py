"""Editing code between two plans of one process."""

from benchmarks.engine import code, source


def forget_code():
    """A process reads each source file once, and a test stands for several processes."""
    for cached in (code.code_of, code._distributions, source.read_module, source._installed_file):
        cached.cache_clear()


def replace_in(file, old, new):
    text = file.read_text()
    assert text.count(old) == 1
    file.write_text(text.replace(old, new))
    forget_code()
