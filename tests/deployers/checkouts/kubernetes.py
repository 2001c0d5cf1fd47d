"""What a Kubernetes API server does with a custom resource, by the resource's real definition."""

from functools import cache

import jsonschema
import yaml


@cache
def _schema(definition):
    (version,) = yaml.load(definition.read_text(), yaml.CSafeLoader)["spec"]["versions"]
    return _strict(version["schema"]["openAPIV3Schema"])


def _strict(schema):
    """The server would drop an unknown key without a word."""
    schema = dict(schema)
    if "properties" in schema:
        schema["properties"] = {name: _strict(each) for name, each in schema["properties"].items()}
        schema.setdefault("additionalProperties", schema.get("x-kubernetes-preserve-unknown-fields", False))
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _strict(schema[key])
    return schema


def _with_defaults(value, schema):
    if isinstance(value, list):
        return [_with_defaults(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    known, others = schema.get("properties", {}), schema.get("additionalProperties")
    defaults = {name: each["default"] for name, each in known.items() if "default" in each}
    other = others if isinstance(others, dict) else {}
    return {name: _with_defaults(item, known.get(name, other)) for name, item in (defaults | value).items()}


def admitted(resource, definitions):
    """The resource with its defaults, as an export would show it. Raises if its definition refuses it."""
    group, _, _ = resource["apiVersion"].partition("/")
    schema = _schema(definitions / f"{group}_{resource['kind'].lower()}s.yaml")
    stored = _with_defaults(resource, schema)
    errors = [f"{error.json_path}: {error.message}" for error in jsonschema.Draft4Validator(schema).iter_errors(stored)]
    if errors:
        raise ValueError("\n".join(errors))
    return stored
