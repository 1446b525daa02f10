"""Writes settings.md from series.schema.json. Run it after `./run init --update` has rewritten the schema."""

import json
from pathlib import Path
from typing import Any

DOCS = Path(__file__).parent
SECTIONS = {
    "Settings": "Top level",
    "Table": "tables.NAME",
    "Column": "tables.NAME.columns.COLUMN",
    "Guard": "tables.NAME.max_loss",
    "EiaSource": "source, of type eia",
    "FilesSource": "source, of type files",
    "UrlSource": "source, of type url",
    "ApiSource": "source, of type api",
    "Paging": "source.paging",
    "Bound": "source.since and source.until",
    "Probe": "source.metadata",
    "PythonSource": "source, of type python",
    "Publish": "publish",
    "Report": "report",
}
INTRODUCTION = """# Settings

Everything is set in `series.json`. `docs/settings_page.py` generates this page from `series.schema.json`, which also
gives editors completion. Lengths of time are written `30m`, `12h`, `7d`, `2w` or `1y`. A secret is named as `${NAME}`
and read from that environment variable; a value shorter than eight characters is not redacted.
"""


def page() -> str:
    schema = json.loads((DOCS.parent / "series.schema.json").read_text("utf-8"))
    models = schema["$defs"] | {"Settings": schema}
    assert models.keys() == SECTIONS.keys(), "each model needs a section"
    lines = [INTRODUCTION]
    for name, heading in SECTIONS.items():
        model = models[name]
        lines += [f"## {heading}", "", model["description"], "", "| Setting | Meaning | Default |", "|---|---|---|"]
        for setting, about in model["properties"].items():
            referred = models.get(about.get("$ref", "").rpartition("/")[2], {})
            lines.append(
                _row(
                    setting,
                    {"description": referred.get("description", "")} | about,
                    setting in model.get("required", []),
                )
            )
        lines.append("")
    return "\n".join(lines)


def _row(setting: str, about: dict[str, Any], required: bool) -> str:
    options = [about, *about.get("anyOf", [])]
    choices = [
        f"`{value}`"
        for option in options
        for value in option.get("enum", [option["const"]] if "const" in option else [])
    ]
    meaning = about.get("description", "") + (f" One of {', '.join(choices)}." if choices[1:] else "".join(choices))
    shown = about.get("default") not in (None, [], {}) and "$ref" not in about
    default = "required" if required else f"`{json.dumps(about['default'])}`" if shown else ""
    return "| " + " | ".join(cell.strip().replace("|", "\\|") for cell in (f"`{setting}`", meaning, default)) + " |"


if __name__ == "__main__":
    (DOCS / "settings.md").write_text(page(), "utf-8")
