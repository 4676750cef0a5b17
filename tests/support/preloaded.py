"""Loads, once in the fork server, what each command would load or build on first use."""

import gc
import pkgutil
from importlib import import_module

import genai_prices
from pydantic import BaseModel

PACKAGES = ["realm", "realm_runtime", "realm_compiler", "realm_grammar"]
LIBRARIES = [
    *(
        "anthropic",
        "anthropic.resources",
        "openai.resources.chat.completions",
        "openai.resources.responses",
    ),
    *(
        "anyio._backends._asyncio",
        "httpcore2",
        "jsonschema_rs",
        "dotenv",
        "networkx",
        "typer._adapters",
        "typer._click.decorators",
    ),
    *("psycopg", "rich.progress", "rich.table", "temporalio.worker", "uvicorn"),
]


def _build_models(base):
    for model in base.__subclasses__():
        if model.__module__.startswith("realm"):
            model.model_rebuild()
        _build_models(model)


gc.disable()  # What is loaded here stays, so looking for garbage is wasted.
for package in map(import_module, PACKAGES):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
for name in LIBRARIES:
    import_module(name)
_build_models(BaseModel)
genai_prices.calc_price(genai_prices.Usage(input_tokens=1), "gpt-4o")
gc.freeze()  # Else a fork's collections walk all of it, and so copy its pages.
gc.enable()
