"""The type of each generated file, and the JSON Schemas made from them."""

from typing import Any

from playbind.model.bundle import ActivityBundle, AlwaysBundle, Bundle, Manifest
from playbind.model.task import TaskBundle
from playbind.model.validation import json_schema
from playbind.model.workflow import WorkflowBundle

BUNDLE_MODELS: dict[str, type[Bundle]] = {
    "activity": ActivityBundle,
    "task": TaskBundle,
    "workflow": WorkflowBundle,
}


def json_schemas() -> dict[str, dict[str, Any]]:
    """By name: the playbook, and each kind of bundle."""
    models = {"playbook": Manifest, "always": AlwaysBundle, **BUNDLE_MODELS}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {name: dialect | json_schema(model) for name, model in models.items()}
