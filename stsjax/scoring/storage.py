"""A fitted model as one safetensors file: arrays, and a JSON header. docs/formats.md describes it."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from stsjax.data.label_range import LabelRange
from stsjax.errors import InputError
from stsjax.features.sets import FeatureSet, mismatches
from stsjax.files import atomic
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Choices, Design
from stsjax.fitting.fitted import Fitted
from stsjax.fitting.options import Options
from stsjax.fitting.predictor import Predictor
from stsjax.inference.diagnostics import Diagnostics
from stsjax.inference.posterior import Posterior

FORMAT = 1
MAX_BYTES = 4 * 2**30  # nothing in the file is packed, so this bounds the memory too


def write(fitted: Fitted, path: Path) -> None:
    labelled = fitted.labelled
    places = labelled.places.unique(maintain_order=True)
    numbered = labelled.places.join(
        places.with_row_index("(place)"), on=places.columns, maintain_order="left"
    )
    arrays = {
        "place": numbered["(place)"].to_numpy(),
        "columns": labelled.columns.to_numpy(),
        "label": labelled.label,
        "keys": np.frombuffer(bytes.fromhex("".join(fitted.keys)), np.uint8).reshape(-1, 16),
    }
    if labelled.embedding is not None:
        arrays["embedding"] = labelled.embedding
    about: dict[str, Any] = {
        "options": asdict(fitted.options),
        "fingerprints": fitted.options.inputs.fingerprints(),
        "scale": fitted.choices.scale,
        "lessons": fitted.choices.lessons,
        "places": list(places.to_dict(as_series=False).items()),
        "columns": labelled.columns.columns,
    }
    if fitted.predictor:
        posterior = fitted.predictor.posterior
        about["diagnostics"] = posterior.diagnostics
        arrays |= {f"means/{name}": value for name, value in posterior.means.items()}
        for name, value in posterior.draws.items():
            arrays[f"draws/{name}"] = value.astype(np.float32 if value.dtype.kind == "f" else np.int8)
        if posterior.diverging is not None:
            arrays["diverging"] = posterior.diverging
    arrays, text = {name: np.ascontiguousarray(value) for name, value in arrays.items()}, json.dumps(about)
    if sum(value.nbytes for value in arrays.values()) > MAX_BYTES - 2**27:
        raise InputError(f"The model is over the limit of {MAX_BYTES >> 30} GiB. Fit fewer rows or domains.")
    with atomic(path) as draft:
        draft.write_bytes(
            save(arrays, {"stsjax": str(FORMAT), "about": text, "sha256": _checksum(text, arrays)})
        )


def read(path: Path, changes: dict[str, str], check_features: bool = True) -> Fitted:
    """`changes` replaces options that say where things are, and not what they are."""
    about, arrays = _verified(path)
    options = Options(**about["options"] | changes)
    if check_features:
        _check_features(path, about["fingerprints"], options.inputs.sets)
    places = pl.DataFrame([pl.Series(name, values, pl.String) for name, values in about["places"]])
    columns = pl.DataFrame(dict(zip(about["columns"], arrays["columns"].T, strict=True)))
    labelled = Dataset(places[arrays["place"]], columns, arrays["label"], arrays.get("embedding"))
    choices, predictor = (
        Choices(options.model, options.prior, LabelRange(*about["scale"]), about["lessons"]),
        None,
    )
    if len(labelled):
        design = Design(labelled, choices)
        draws = {name: arrays[f"draws/{name}"] for name in design.spec.sites}
        draws = {
            name: value.astype(float if value.dtype.kind == "f" else int) for name, value in draws.items()
        }
        means = {name: arrays[f"means/{name}"] for name in draws if f"means/{name}" in arrays}
        diagnostics = Diagnostics(*about["diagnostics"])
        predictor = Predictor(
            design, Posterior(design.spec, draws, means, diagnostics, arrays.get("diverging"))
        )
    return Fitted(options, choices, labelled, [key.tobytes().hex() for key in arrays["keys"]], predictor)


def _verified(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    damaged = InputError(
        f"{path} is damaged, or is not a stsjax model. Copy it again, or repeat `stsjax fit`."
    )
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `stsjax fit` makes one.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is over {MAX_BYTES >> 30} GiB, the limit for a model. Check that it is the right file."
        )
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if not header.get("stsjax", "").isdecimal():
                raise damaged
            if int(header["stsjax"]) > FORMAT:
                raise InputError(
                    f"{path} has format {header['stsjax']}, from a newer stsjax than this one, which reads "
                    f"up to format {FORMAT}. Upgrade stsjax."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise damaged from error
    if header.get("sha256") != _checksum(header.get("about", ""), arrays):
        raise damaged
    return json.loads(header["about"]), arrays


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype} {arrays[name].shape}".encode())
        digest.update(arrays[name].data)
    return digest.hexdigest()


def _check_features(path: Path, saved: list[dict[str, str]], current: tuple[FeatureSet, ...]) -> None:
    for theirs, ours in zip(saved, current, strict=True):
        if differing := mismatches(theirs, ours):
            raise InputError(
                f"{path} was fitted on {theirs['set']!r} features with another {' and '.join(differing)}, "
                "so its weights do not apply. Name its encoder with --encoder, or fit the model again."
            )
