"""The libraries of the `web` extra, which only some flags and formats need."""

from importlib.util import find_spec

from corpusmill.errors import UsageError

# Each module, and the package that has it.
WEB = {"fasttext": "fasttext-community", "pycld2": "pycld2", "resiliparse": "resiliparse"}


def require(module: str, purpose: str) -> None:
    if not find_spec(module):
        raise UsageError(
            f'{purpose} needs {WEB[module]}. Run `pip install ".[web]"` in corpusmill\'s folder.'
        )


def package_of(module: str) -> str | None:
    """The one that is installed. fastText has several."""
    from importlib.metadata import packages_distributions

    return next(iter(packages_distributions().get(module, ())), None)
