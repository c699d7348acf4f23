"""The JSON Schema of a probe, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from twinrun.probe.game_keys import ProbeWithGameKeys

_SCALAR = {"type": ["string", "number", "boolean", "null"]}
_READ_FIRST = {
    "include": {"description": "Files to merge in beneath this one."},
    "site": {"description": "An optional file to merge in over this one.", "type": "string"},
    "vars": {"description": "Values for ${name}.", "type": ["object", "null"]},
}
"""The keys that are dealt with while a probe is read, and so are in no model."""


class _AsWritten(GenerateJsonSchema):
    """Makes a schema that checks and documents the keys, and leaves their values to twinrun.

    An editor sees one file, before its includes, variables and shorthands, and gives its scalars types of its own.
    """

    def field_is_required(self, *_: Any, **__: Any) -> bool:
        return False

    def field_title_should_be_set(self, _: Any) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        return {"anyOf": [self.generate_inner(choice) for choice in schema["choices"].values()]}

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        """Allow a list, or one item without its brackets."""
        item = self.generate_inner(schema["items_schema"][0])
        return {"anyOf": [{"type": "array", "items": item}, {"not": {"type": "array"}, **item}]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """Allow a scalar too, since it may be a shorthand or a variable."""
        return super().model_schema(schema) | {"type": ["object", *_SCALAR["type"]]}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        values = self.generate_inner(schema["values_schema"]) if "values_schema" in schema else True
        return {"type": ["object", "string", "null"], "additionalProperties": values}

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        """Allow a variable in place of one of the choices, and a number for a choice that is all digits."""
        forms = [super().literal_schema(schema), {"type": "string", "pattern": r"\$\{"}]
        if numbers := [int(choice) for choice in schema["expected"] if str(choice).isdigit()]:
            forms.append({"enum": numbers})
        return {"anyOf": forms}

    def _scalar(self, _: Any) -> JsonSchemaValue:
        return dict(_SCALAR)

    str_schema = int_schema = float_schema = bool_schema = _scalar  # type: ignore[assignment]


def probe_schema() -> dict[str, Any]:
    schema = ProbeWithGameKeys.model_json_schema(schema_generator=_AsWritten)
    schema["properties"] |= _READ_FIRST
    return {"$schema": _AsWritten.schema_dialect, **schema, "title": "twinrun probe", "type": "object"}
