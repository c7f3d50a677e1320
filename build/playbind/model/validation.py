"""What Pydantic does for the formats: it validates a file in full, and writes its JSON Schema."""

from functools import cache
from inspect import cleandoc
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from playbind.model.record import PYDANTIC_CONFIG, Model, Record


class Format(BaseModel):
    """The base of stored data that no hook reads."""

    model_config = PYDANTIC_CONFIG | ConfigDict(frozen=True, defer_build=True)


@cache
def _adapter(model: type) -> TypeAdapter[Any]:
    return TypeAdapter(model)


def from_json(model: type[Model], data: bytes | str) -> Model:
    """Raises Pydantic's ValidationError. Once Pydantic is loaded, this is quicker than `read_record`."""
    record: Model = _adapter(model).validate_json(data)  # type: ignore[arg-type]
    return record


def json_schema(model: type) -> dict[str, Any]:
    return _adapter(model).json_schema(schema_generator=_Documented)


class _Documented(GenerateJsonSchema):
    """Pydantic leaves out the docstring of a standard dataclass, and those of the fields that it inherits."""

    def dataclass_schema(self, schema: Any) -> dict[str, Any]:
        model, described = schema["cls"], super().dataclass_schema(schema)
        described["description"] = cleandoc(model.__doc__)
        if model.__base__ is not Record:
            for name, inherited in json_schema(model.__base__)["properties"].items():
                if "description" in inherited:
                    described["properties"][name].setdefault("description", inherited["description"])
        return described
