"""One module per type of request, named as its `type_name`.

Listing a request imports its module, so an effect imports what is slow to load only when it runs.
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec

from shiftline.journal.views import Request
from shiftline.requests.request_type import RequestType


def type_of(request: Request) -> RequestType:
    """What a request asks, as an instance of its type."""
    return _class_named(request.asks.type_name).model_validate(dict(request.asks))


@cache
def _class_named(name: str) -> type[RequestType]:
    is_known = name.isidentifier() and find_spec(f"{__name__}.{name}")
    module = import_module(f"{__name__}.{name if is_known else 'unsupported'}")
    (found,) = (
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, RequestType) and value.__module__ == module.__name__
    )
    return found
