"""Numbers out of a pickle and an R data file, without running either."""

import gzip
import pickletools

import numpy as np

from hemastream.labs.values import Floats

_SHORTEST_ARRAY = 16  # Shorter byte strings are type codes and scalars.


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
