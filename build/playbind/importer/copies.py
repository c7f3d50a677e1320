"""Teams keep one text under several tools' names. It must not reach an agent twice."""

from collections import defaultdict

from playbind.importer.gather import Gathered
from playbind.importer.original import Original
from playbind.tools import all_tools

_POLICY_FILES = {tool.policy_file for tool in all_tools()}


def group_copies(gathered: Gathered) -> list[list[Original]]:
    """The originals that are new, with the copies of one text together. The first has all their keys."""
    groups: list[list[Original]] = []
    alike: dict[object, list[list[Original]]] = defaultdict(list)
    for path, original in gathered.originals.items():
        if path in gathered.present:
            continue
        candidates = alike[path if original.use == "part" else _identity(original, gathered)]
        if group := next((one for one in candidates if _has_keys_of(one[0], original)), None):
            group.append(original)
        elif group := next((one for one in candidates if _has_keys_of(original, one[0])), None):
            group.insert(0, original)
        else:
            candidates.append([original])
            groups.append(candidates[-1])
    return groups


def _identity(original: Original, gathered: Gathered) -> object:
    """One tool's copy of a skill may have keys, or a policy file, that mean nothing to the others."""
    found, document = original.found, original.document
    name = None if original.use == "always" else (found.scope, found.name)
    text = (
        document.text[len(document.front_matter.text) :].strip()
        if original.use == "activity"
        else document.hash
    )
    own = gathered.skill_files[original.path]
    files = frozenset((one.name, one.data) for one in own if one.name not in _POLICY_FILES)
    return original.use, original.globs, name, text, files


def _has_keys_of(original: Original, other: Original) -> bool:
    return other.document.front_matter.values.items() <= original.document.front_matter.values.items()
