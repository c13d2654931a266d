"""This module turns Hydra's overrides into typed settings, so that no `DictConfig` leaves this package."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from itertools import product
from pathlib import Path
from typing import cast

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType
from hydra.errors import (
    ConfigCompositionException,
    HydraException,
    MissingConfigException,
    OverrideParseException,
)
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from stsjax.errors import InputError, check_choice
from stsjax.experiments.settings import RunSettings

_PACKAGE = Path(__file__).resolve().parents[2]
# A wheel holds `conf/` inside the package, and a checkout beside it.
FOLDER = _PACKAGE / "conf" if (_PACKAGE / "conf" / "config.yaml").is_file() else _PACKAGE.parent / "conf"
OPEN_KEYS = ("data.columns", "features.functions")  # the user names the keys below these
TARGET_KEYS = ("sampler.kernel.", "model.function.")  # below these stand a `_target_` and its keywords


def register() -> None:
    ConfigStore.instance().store(name="schema", node=RunSettings)
    OmegaConf.register_new_resolver("overrides_digest", _digest, replace=True)


def expanded(overrides: Sequence[str], search: str | None = None) -> list[list[str]]:
    """Return each job's overrides, for a sweep given by the command or by `hydra.sweeper.params`."""
    first = composed([choices[0] for choices in _choices(overrides)], search)
    preset = [f"{key}={values}" for key, values in (first.hydra.sweeper.get("params") or {}).items()]
    return [list(job) for job in product(*_choices([*preset, *overrides]))]


def composed(overrides: Sequence[str], search: str | None = None) -> DictConfig:
    """Compose the config, with its `hydra` node. `search` is a folder of the user's own configs."""
    if search and not Path(search).is_dir():
        raise InputError(f"There is no folder {search}. Give --config-dir the folder of your own configs.")
    extra = [f"hydra.searchpath=[{quoted(f'file://{Path(search).resolve()}')}]"] if search else []
    with explained(), initialize_config_dir(str(FOLDER), version_base="1.3"):
        parsed = OverridesParser.create().parse_overrides(list(overrides))
        for override in parsed:
            key = override.key_or_group
            if key.startswith(OPEN_KEYS):
                if override.type == OverrideType.CHANGE and not search:  # The user's configs may define it.
                    raise InputError(f"{key} is a new key, which needs a plus. Write +{override.input_line}.")
            elif not key.startswith(("hydra", *TARGET_KEYS)):
                check_choice("key", key, dict(_keys(RunSettings)))
        try:
            return compose("config", [*extra, *overrides], return_hydra_config=True)
        except ConfigCompositionException as error:
            if advice := next(filter(None, (_rewritten(each, error) for each in parsed)), None):
                raise InputError(f"{_first_line(error)}. Write {advice}.") from None
            raise


def _rewritten(override: Override, error: Exception) -> str | None:
    """Return the override as it should have been written, if it is the one that the error is about."""
    key, value = override.key_or_group, str(override.input_line).partition("=")[2]
    if isinstance(error, MissingConfigException) or not re.search(
        rf"[ '+]{re.escape(key)}(?![\w/]|\.\w)", str(error)
    ):
        return None
    if key.startswith((*OPEN_KEYS, *TARGET_KEYS)):
        return f"++{key}={value}, which adds the key or replaces it"
    if override.is_add() or override.is_force_add():
        return f"{key}={value}, with no plus"
    kind = str(dict(_keys(RunSettings)).get(key))
    if kind.startswith("list") and not override.is_delete() and not value.startswith("["):
        return f"'{key}=[{value}]', since it is a list"
    return None


def typed(config: DictConfig) -> RunSettings:
    with explained():
        own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        settings = cast(
            RunSettings, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(RunSettings), own))
        )
    if settings.data.name == "file" and not settings.data.path:
        raise InputError("data.path needs a value. Add data.path=FILE to the command.")
    return settings


def quoted(text: str) -> str:
    """Quote any text, so that it can be the value of an override."""
    return "'" + text.replace("'", "\\'").replace("${", "\\${") + "'"


@contextmanager
def explained() -> Iterator[None]:
    """Turn Hydra's errors, which run to many lines, into an `InputError` of one line."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        check_choice(group, name, error.options or [])
        raise InputError(_first_line(error)) from None
    except OverrideParseException as error:
        raise InputError(
            f"Cannot read the override {error.override!r}. Write key=value, and put inner quotes around "
            "a value with brackets or accents, as in 'data.path=\"answers (1).csv\"'."
        ) from None
    except (HydraException, OmegaConfBaseException) as error:
        cause = f": {_first_line(error.__cause__)}" if error.__cause__ else ""
        raise InputError(f"{_first_line(error)}{cause}. See `stsjax run --help` for the keys.") from None


def _choices(overrides: Sequence[str]) -> list[list[str]]:
    """Return, for each key, the overrides that a job may get. If a key is given twice, the later counts."""
    choices = {}
    with explained(), initialize_config_dir(str(FOLDER), version_base="1.3"):
        parser = OverridesParser.create(GlobalHydra.instance().config_loader())
        for each in parser.parse_overrides(list(overrides)):
            key = each.get_key_element()
            choices[key] = [str(each.input_line)]
            if each.is_sweep_override():
                choices[key] = [f"{key}={value}" for value in each.sweep_string_iterator()]
            if not choices[key] or (key.startswith("hydra") and each.is_sweep_override()):
                raise InputError(f"Cannot sweep over {each.input_line}. Give {key} one value.")
    return list(choices.values())


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def _keys(schema: type, prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield each key of a schema with its type."""
    for field in fields(schema):
        yield prefix + field.name, field.type
        if is_dataclass(field.type):
            yield from _keys(cast(type, field.type), f"{prefix}{field.name}.")


def _digest(overrides: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(overrides).encode()).hexdigest()[:8]
