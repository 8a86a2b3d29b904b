"""Silences the libraries, for commands that run models in their own process."""


def quieten_libraries() -> None:
    """Their bars and their advice would bury what the command prints. Errors still show."""
    from diffusers.utils import logging as diffusers_logging
    from transformers.utils import logging as transformers_logging

    for library in (diffusers_logging, transformers_logging):
        library.disable_progress_bar()
        library.set_verbosity_error()
