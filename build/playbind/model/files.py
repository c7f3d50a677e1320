"""The model of each generated file, and the JSON Schemas made from them."""

from typing import Any

from pydantic import BaseModel

from playbind.model import plain
from playbind.model.bundle import ActivityBundle, AlwaysBundle, Bundle, Generated
from playbind.model.manifest import Manifest
from playbind.model.task import TaskBundle
from playbind.model.workflow import WorkflowBundle

BUNDLE_MODELS: dict[str, type[Bundle]] = {
    "activity": ActivityBundle,
    "task": TaskBundle,
    "workflow": WorkflowBundle,
}
MODEL_OF_PLAIN: dict[type[plain.Generated], type[Generated]] = {
    plain.Manifest: Manifest,
    plain.AlwaysBundle: AlwaysBundle,
    plain.ActivityBundle: ActivityBundle,
}


def json_schemas() -> dict[str, dict[str, Any]]:
    """By name: the playbook, and each kind of bundle."""
    models: dict[str, type[BaseModel]] = {
        "playbook": Manifest,
        "always": AlwaysBundle,
        **BUNDLE_MODELS,
    }
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {name: dialect | model.model_json_schema() for name, model in models.items()}
