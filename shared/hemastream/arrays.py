"""Array types, and records that hold arrays and are stored as JSON beside them."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

Levels = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def _set_aside(array: NDArray[Any], info: SerializationInfo[list[NDArray[Any]]]) -> int:
    info.context.append(array)
    return len(info.context) - 1


def _take_back(value: NDArray[Any] | int, info: ValidationInfo[list[NDArray[Any]]]) -> NDArray[Any]:
    return info.context[value] if isinstance(value, int) else np.ascontiguousarray(value)


Stored = Annotated[NDArray[Any], PlainValidator(_take_back), PlainSerializer(_set_aside)]
"""An array field. In JSON it is a position in the list of arrays passed as pydantic's context."""
