"""For the commands that answer from the bundles."""

from playbind.base.settings import Settings
from playbind.base.state import untrusted_state
from playbind.cli.options import current_settings
from playbind.cli.printing import exit_on_errors, print_diagnostics
from playbind.deliver.playbook import Playbook


def built_settings() -> Settings:
    """Under `auto_build` it builds first, and exits on errors: old bundles may hold rules that are gone."""
    settings = current_settings()
    if settings.auto_build:
        from playbind.api import build  # only here do these commands need the compiler

        exit_on_errors(build(settings.root).diagnostics, settings.root)
    warning = untrusted_state(settings.root)
    if warning:
        print_diagnostics([warning], settings.root)
    return settings


def current_playbook() -> Playbook:
    settings = built_settings()
    return Playbook.load(settings.dist_folder, root=settings.root)
