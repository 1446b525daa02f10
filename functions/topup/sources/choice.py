"""The source for a table. Each kind is imported only when a table needs it, since their libraries are slow to load."""

from topup.config.sources import ApiSource, EiaSource, FilesSource, PythonSource, UrlSource
from topup.sources.base import Context, Source


def open_source(context: Context) -> Source:
    if context.options.files:
        from topup.sources.by_hand import ByHand

        return ByHand(context)
    match settings := context.table.source:
        case EiaSource():
            from topup.sources.eia.source import Eia

            return Eia(context, settings)
        case ApiSource():
            from topup.sources.api import JsonApi

            return JsonApi(context, settings)
        case FilesSource():
            from topup.sources.files import Files

            return Files(context, settings)
        case UrlSource():
            from topup.sources.url import Url

            return Url(context, settings)
        case PythonSource():
            from topup.sources.python import Function

            return Function(context, settings)
