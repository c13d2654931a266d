"""From Hydra's grammar to typed settings. No `DictConfig` gets further than the command line."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import cast

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from stsjax.errors import InputError, check_choice
from stsjax.evaluation.settings import Settings

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds `conf/` inside the package, and a checkout beside it.
FOLDER = _PACKAGE / "conf" if (_PACKAGE / "conf" / "config.yaml").is_file() else _PACKAGE.parent / "conf"


def register() -> None:
    ConfigStore.instance().store(name="schema", node=Settings)
    OmegaConf.register_new_resolver("overrides_digest", _digest, replace=True)


def composed(overrides: Sequence[str], search: str | None = None) -> DictConfig:
    """The config with its `hydra` node. `search` is a folder of the user's own configs."""
    extra = [f"hydra.searchpath=['file://{Path(search).resolve()}']"] if search else []
    with explained(), initialize_config_dir(str(FOLDER), version_base="1.3"):
        for override in OverridesParser.create().parse_overrides(list(overrides)):
            if not override.key_or_group.startswith("hydra"):
                check_choice("key", override.key_or_group, _keys(Settings))
        return compose("config", [*extra, *overrides], return_hydra_config=True)


def typed(config: DictConfig) -> Settings:
    with explained():
        own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        return cast(Settings, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Settings), own)))


@contextmanager
def explained() -> Iterator[None]:
    """Turn Hydra's errors, which run to many lines, into one."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        check_choice(group, name, error.options or [])
        raise InputError(_first_line(error)) from None
    except OverrideParseException as error:
        raise InputError(
            f"Cannot read the override {error.override!r}. Write key=value, and put inner quotes around a value "
            "with brackets or accents, as in 'data.path=\"answers (1).csv\"'."
        ) from None
    except MissingMandatoryValue as error:
        raise InputError(
            f"{error.full_key} needs a value. Add {error.full_key}=... to the command."
        ) from None
    except (HydraException, OmegaConfBaseException) as error:
        cause = f": {_first_line(error.__cause__)}" if error.__cause__ else ""
        raise InputError(f"{_first_line(error)}{cause}. See `stsjax run --help` for the keys.") from None


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def _keys(schema: type, prefix: str = "") -> Iterator[str]:
    for field in fields(schema):
        yield prefix + field.name
        if is_dataclass(field.type):
            yield from _keys(cast(type, field.type), f"{field.name}.")


def _digest(overrides: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(overrides).encode()).hexdigest()[:8]
