"""The libraries that only `tallix[tables]` installs."""

from __future__ import annotations

import importlib
from typing import Any

from tallix._errors import ConfigError


def library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        raise ConfigError(f"this needs {name.partition('.')[0]}: pip install 'tallix[tables]'") from None
