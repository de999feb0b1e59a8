"""Tell pydantic how one of the engine's values is kept in a file, without importing pydantic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

Shape = tuple[int, int]


@dataclass(frozen=True)
class Stored:
    """For `Annotated`. `parse` takes what `content` gave, and the shape of the image that the value lies on."""

    content: Callable[[Any], Any]
    parse: Callable[[Any, Shape], Any]

    def __get_pydantic_core_schema__(self, kind: object, handler: object) -> Any:
        from pydantic_core import core_schema

        return core_schema.with_info_plain_validator_function(
            lambda value, info: self.parse(value, info.context),
            serialization=core_schema.plain_serializer_function_ser_schema(self.content),
        )


def numbers(value: Any, *shape: int) -> np.ndarray:
    """Finite numbers of the given shape, in which -1 stands for any length."""
    array = np.array(value, float)
    if not array.size and shape and shape[0] == -1:
        array = array.reshape(0, *(max(side, 0) for side in shape[1:]))
    fits = array.ndim == len(shape) and all(
        want in (-1, have) for want, have in zip(shape, array.shape, strict=True)
    )
    if not fits or not np.isfinite(array).all():
        raise ValueError(f"expected finite numbers of shape {shape}")
    return array


def array_of(*shape: int) -> Stored:
    """Finite numbers of a shape, in which -1 stands for any length."""
    return Stored(lambda array: np.asarray(array).tolist(), lambda value, _: numbers(value, *shape))


Point = Annotated[np.ndarray, array_of(2)]
Points = Annotated[np.ndarray, array_of(-1, 2)]
