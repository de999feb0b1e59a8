"""Tell pydantic how one of the engine's values is kept in a file, without importing pydantic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from napari_paintreg.records.record import numbers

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


def array_of(*shape: int) -> Stored:
    """Finite numbers of a shape, in which -1 stands for any length."""
    return Stored(lambda array: np.asarray(array).tolist(), lambda value, _: numbers(value, *shape))


Point = Annotated[np.ndarray, array_of(2)]
Points = Annotated[np.ndarray, array_of(-1, 2)]
