"""The AIPAL authors' own models and gate, converted without running any of their files."""

import gzip
import pickletools
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

import httpx
import numpy as np
import orjson
import xgboost

from hemastream.arrays import Floats
from hemastream.errors import InputError
from hemastream.labs.classifiers.gate import Gate, Scaling
from hemastream.labs.classifiers.subtypes import (
    ADULT_FEATURES,
    PAEDIATRIC_FEATURES,
    SUBTYPES,
    Cutoffs,
    SubtypeModel,
)
from hemastream.labs.model import LabModel, Parts
from hemastream.labs.training.gate import subtype_gate
from hemastream.labs.training.subtypes import subtype_model, trees_of
from hemastream.labs.training.tree_conversion import xgboost_trees

REPOSITORY = "UMEssen/aipal-validation"
COMMIT = "e8c7271aecd26dddb620975f2d4002836e6f9d6c"
URL = f"https://raw.githubusercontent.com/{REPOSITORY}/{COMMIT}"

_ADULT = "jupyter/model_v2.json"
_PAEDIATRIC = "aipal_validation/r/retrained_xgb_model.rds"
_GATE = "aipal_validation/outlier"
SHA256 = {
    _ADULT: "8e648154f0cb27eaedcb9eb3dd98b04180a0e73fb170ab07b0a4689b898cace9",
    _PAEDIATRIC: "41f5218f835febbc08313792e94dfe83ba973bcb497da0a617976ae8f71c0a07",
    f"{_GATE}/imputer.pkl": "7cddae94263d3cd9b59f5df8db6d26cff7d6f2b70d0231cd4e05fc13647412d6",
    f"{_GATE}/scaler.pkl": "53cdb3c0bb2af36aa7e4cdf9cb05705c196fd58c65ebe1e105d1bfacd448400f",
    f"{_GATE}/lof_ALL.pkl": "04b7b0032642b5c314fce511580a512ddd4e1b29d1a2c6371337eaba458f1b98",
    f"{_GATE}/lof_AML.pkl": "1d04c5d943b6aa9ed9f35760872c82f6c6d4b8f9c67ef507a54ade83ce892cdc",
    f"{_GATE}/lof_APL.pkl": "1612ec2980226cc1cdc93c6431d13da23c415174f6cf5cb8f27484b5a2068d9b",
}
_LARGEST_FILE = 8 << 20
_TIMEOUT_SECONDS = 30
_SHORTEST_ARRAY = 16  # In a pickle, shorter byte strings are type codes and scalars.

_PAEDIATRIC_ROUNDS = 48  # Where its training stopped improving. The file holds later rounds too.
_CUTOFFS = {
    "confident": (0.9593636, 0.9448341, 0.7487954),
    "overall": (0.4528432, 0.5001304, 0.3770665),
    "confidently_not": (0.04462764, 0.02712490, 0.04154142),
}

_CARD = f"""\
# The published AIPAL model

The adult model, paediatric model, cutoffs and outlier gate of github.com/{REPOSITORY}
at commit `{COMMIT}` (MIT licence), each file checked by SHA-256.
The adult model is that of Alcazer et al., Lancet Digital Health 2024.

- The leukaemia screen, its thresholds and the clinical rules are Hemastream's own, as in the
  bundled model. AIPAL alone assumes that the patient has leukaemia.
- APL alerts use the adult model at every age. The paediatric model's opinion is shown beside it.
- The gate is applied by predicted subtype. It holds the authors' reference patients, as they
  published them.
- The adult model was fitted on patients of Lyon and Clermont, and the screen on
  those of all the centres below.
"""


def install(out: Path, source: Path | None = None, *, url: str = URL) -> LabModel:
    """Write the published model to `out`, from a copy of the repository or else from `url`."""
    files = {}
    for name, expected in SHA256.items():
        files[name] = _read(source, name) if source else _download(f"{url}/{name}")
        if sha256(files[name]).hexdigest() != expected:
            raise InputError(
                f"{name} is not the published file: its SHA-256 differs from that at commit "
                f"{COMMIT[:7]}. Nothing was installed."
            )
    bundled = LabModel.bundled()
    parts = Parts(
        adult=subtype_model(xgboost_trees(orjson.loads(files[_ADULT])), ADULT_FEATURES),
        paediatric=_paediatric(files[_PAEDIATRIC]),
        cutoffs=Cutoffs.model_validate(_CUTOFFS),
        gate=_gate(files),
        screen=bundled.parts.screen,
    )
    model = LabModel.of(
        parts, f"{_CARD}- Centres: {', '.join(bundled.centres)}.\n", bundled.centres
    )
    model.save(out)
    return model


def _read(folder: Path, name: str) -> bytes:
    """At its path in a copy of the repository, which may be a subfolder, or loose."""
    for path in (folder / name, *sorted(folder.glob(f"*/{name}")), folder / Path(name).name):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_LARGEST_FILE)
    raise InputError(f"{folder} has no {name}. Give a copy of github.com/{REPOSITORY}.")


def _download(url: str) -> bytes:
    content = bytearray()
    try:
        with httpx.stream("GET", url, timeout=_TIMEOUT_SECONDS, follow_redirects=True) as response:
            for chunk in response.raise_for_status().iter_bytes():
                content += chunk
                if len(content) > _LARGEST_FILE:
                    break
    except httpx.HTTPError as error:
        cause, _, _ = str(error).partition("\n")
        raise InputError(
            f"Could not download {url}: {cause}. Without internet access, "
            f"copy github.com/{REPOSITORY} to a folder and give it with --from."
        ) from error
    return bytes(content)


def _paediatric(rds: bytes) -> SubtypeModel:
    # The state ends with its `Model` member, which XGBoost loads from any version.
    _, _, model = xgboost_state(rds).partition(b"Model")
    trees = trees_of(xgboost.Booster(model_file=bytearray(model[:-1])))
    return subtype_model(trees[: _PAEDIATRIC_ROUNDS * len(SUBTYPES)], PAEDIATRIC_FEATURES)


def _gate(files: Mapping[str, bytes]) -> Gate:
    """Both detectors are refitted on the LOF's reference points, which gives the same scores."""
    scaling = Scaling(
        logarithmic=False,
        medians=pickled_array(files[f"{_GATE}/imputer.pkl"], "statistics_").tolist(),
        means=pickled_array(files[f"{_GATE}/scaler.pkl"], "mean_").tolist(),
        scales=pickled_array(files[f"{_GATE}/scaler.pkl"], "scale_").tolist(),
    )
    flat = (pickled_array(files[f"{_GATE}/lof_{name}.pkl"], "_fit_X") for name in SUBTYPES)
    references = (each.reshape(-1, len(ADULT_FEATURES)) for each in flat)
    first, second, third = (subtype_gate(points, points) for points in references)
    return Gate(scaling=scaling, subtypes=(first, second, third))


def pickled_array(content: bytes, attribute: str) -> Floats:
    """The first array of doubles after an attribute's name, flat.

    `pickletools` only lists a pickle's instructions: nothing is imported, built or called.
    """
    arguments = (argument for _, argument, _ in pickletools.genops(content))
    next(argument for argument in arguments if argument == attribute)
    blobs = (each for each in arguments if isinstance(each, bytes))
    return np.frombuffer(next(each for each in blobs if len(each) >= _SHORTEST_ARRAY), "<f8")


def xgboost_state(rds: bytes) -> bytes:
    """The UBJSON in which R's xgboost keeps a booster: a raw vector, after its length."""
    content = gzip.decompress(rds)
    start = content.index(b"{L")
    return content[start : start + int.from_bytes(content[start - 4 : start], "big")]
