"""Where rows come from. A source plans, yields batches and remembers how far it got; it knows nothing of storage."""

from importlib import import_module

from topup.sources.base import Context, Source

_CLASSES = {
    "api": "JsonApi",
    "eia": "Eia",
    "files": "Files",
    "python": "Function",
    "url": "Url",
    "by_hand": "ByHand",
}


def open_source(context: Context) -> Source:
    """The source for a table. Each module is imported only when a table needs it."""
    kind = "by_hand" if context.options.files else context.table.source.type
    source: Source = getattr(import_module(f"topup.sources.{kind}"), _CLASSES[kind])(context)
    return source
