"""Telling what kind of source `topup add` has been given."""

from pathlib import Path
from typing import Any

from topup.config.load import load_settings
from topup.project import Project
from topup.setup import eia_link, eia_table, file_link
from topup.setup.proposal import Proposal


def propose(project: Project, target: str, name: str | None, reading: dict[str, Any], base_url: str | None) -> Proposal:
    """`reading` holds the settings for a file that the user has given as options."""
    load_settings(project)  # Mistakes that are there already should not be blamed on the new table.
    settings = project.raw_settings()
    if link := eia_link.parse_link(target, base_url):
        return eia_table.propose(link, settings, name)
    if target.startswith(("http://", "https://")):
        return file_link.propose_url(target, settings, name, reading)
    return file_link.propose_path(project, Path(target), settings, name, reading)
