"""`schema`: write the JSON Schemas of the formats, or check the written ones."""

from playbind.config import Settings
from playbind.files import Disk, Edits, read_regular
from playbind.files.publish import publish
from playbind.model.encoding import to_json
from playbind.model.files import json_schemas
from playbind.source.front_matter.keys import front_matter_schema
from playbind.workspace.check import file_drift
from playbind.workspace.report import Report


def write_schemas(settings: Settings, folder: str) -> Report:
    return Report(written=publish(settings.root, Edits(_files(folder))).written)


def check_schemas(settings: Settings, folder: str) -> Report:
    option = "" if folder == "schema" else f" --out {folder}"
    remedy = f"run `playbind schema{option}` and commit the result"
    drift = (
        file_drift(path, read_regular(Disk(settings.root), path), data, remedy)
        for path, data in _files(folder).items()
    )
    return Report(tuple(filter(None, drift)))


def _files(folder: str) -> dict[str, bytes]:
    schemas = {"front-matter": front_matter_schema(), **json_schemas()}
    return {f"{folder}/{name}.schema.json": to_json(schema) for name, schema in schemas.items()}
