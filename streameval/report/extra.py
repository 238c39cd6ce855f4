"""The libraries that only plots and pages need."""

from importlib import import_module

from streameval.inputs.extras import MissingExtraError


def require_extra(*modules: str) -> None:
    for module in modules or ("matplotlib", "jinja2"):
        try:
            import_module(module)
        except ImportError as error:
            raise MissingExtraError(
                f'plots and reports need {module}; run pip install ".[report]" in a clone of streameval'
            ) from error
