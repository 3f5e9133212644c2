"""GitHub's published OpenAPI description, as the judge of what the mock receives and answers."""

import json
from functools import cache

from openapi_schema_validator import OAS30Validator

from tests.rig.with_agents import FORGES

PLACEHOLDERS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}
FORMATS = {"date-time": "2020-01-01T00:00:00Z", "uri": "https://github.invalid/"}


@cache
def document():
    return json.loads((FORGES / "api.github.com.json").read_bytes(), object_hook=_with_null)


def _with_null(schema):
    """GitHub writes `nullable` beside a list of values or of schemas, where OpenAPI gives it no effect."""
    if schema.get("nullable") is not True:
        return schema
    if schema.keys() & {"allOf", "oneOf", "anyOf"}:
        return {"nullable": True, "anyOf": [schema, {"type": "object", "nullable": True, "enum": [None]}]}
    return schema | {"enum": [*schema["enum"], None]} if "enum" in schema else schema


def resolved(part):
    while "$ref" in part:
        _, *steps = part["$ref"].split("/")
        part = document()
        for step in steps:
            part = part[step]
    return part


def operation(method, template):
    return document()["paths"][template][method.lower()]


def faults(schema, value):
    validator = OAS30Validator({**schema, "components": document()["components"]})
    found = [f"{error.json_path}: {error.message[:300]}" for error in validator.iter_errors(value)]
    return found + [f"the description has no field {name}" for name in _unknown(schema, value)]


def _unknown(schema, value):
    """The description allows any further field, so a misspelt one would pass."""
    schema = resolved(schema)
    if isinstance(value, list) and "items" in schema:
        for item in value:
            yield from _unknown(schema["items"], item)
    elif isinstance(value, dict) and schema.get("properties") and not schema.get("additionalProperties"):
        for name, inner in value.items():
            yield from _unknown(schema["properties"][name], inner) if name in schema["properties"] else [name]


def request_faults(described, query, body):
    found = []
    parameters = {one["name"]: one for one in map(resolved, described.get("parameters", ())) if one["in"] == "query"}
    for name, text in query.items():
        if name not in parameters:
            found.append(f"the description has no parameter {name}")
            continue
        schema = resolved(parameters[name]["schema"])
        found += faults(schema, json.loads(text) if schema.get("type") in ("integer", "boolean") else text)
    expected = described.get("requestBody")
    if body is not None:
        found += faults(expected["content"]["application/json"]["schema"], body) if expected else ["it takes no body"]
    elif expected and expected.get("required"):
        found.append("it needs a body")
    return found


def reply_schema(described, status):
    """None for a reply without JSON. Raises KeyError for a status that the operation does not have."""
    return resolved(described["responses"][str(status)]).get("content", {}).get("application/json", {}).get("schema")


def completed(schema, value):
    """The value, with a placeholder for each required field that it lacks. What it has is left as it is."""
    schema = resolved(schema)
    if isinstance(value, list) and "items" in schema:
        return [completed(schema["items"], item) for item in value]
    if not isinstance(value, dict):
        return value
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        tries = [completed(choice, value) for choice in choices]
        return next((one for one in tries if not faults(schema, one)), value)
    for part in schema.get("allOf", ()):
        value = completed(part, value)
    fields = schema.get("properties", {})
    lacking = {name: _placeholder(fields[name]) for name in schema.get("required", ()) if name not in value}
    return lacking | {name: completed(fields.get(name, {}), inner) for name, inner in value.items()}


def _placeholder(schema):
    schema = resolved(schema)
    if schema.get("nullable"):
        return None
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return _placeholder(choices[0])
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("format") in FORMATS:
        return FORMATS[schema["format"]]
    return PLACEHOLDERS[schema["type"]] if schema.get("type") in PLACEHOLDERS else completed(schema, {})
