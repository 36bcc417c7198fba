"""A change's pictures inside the terminal. They are sharp with kitty's protocol or sixel, and coarse elsewhere."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from io import BytesIO
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Static

from shiftline import extra
from shiftline_tui.render.text import row

_MODULE = "textual_image.widget"


def picture_widget(app: App[None]) -> Callable[..., Widget]:
    """Import the picture widget. The room is suspended meanwhile, since the import queries the terminal."""
    if _MODULE not in sys.modules:
        extra("textual_image", "pictures")
    with nullcontext() if app.is_headless or _MODULE in sys.modules else app.suspend():
        widget: Callable[..., Widget] = extra(_MODULE, "pictures").Image
    return widget


class PicturesScreen(ModalScreen[None]):
    """Shows one picture at a time. Each of `pictures` is a caption and a file's content."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,i", "dismiss", show=False),
        Binding("l,j,right,space", "step(1)", show=False),
        Binding("h,k,left", "step(-1)", show=False),
    ]

    def __init__(self, widget: Callable[..., Widget], pictures: Sequence[tuple[str, bytes]]) -> None:
        super().__init__()
        self._picture_widget = widget
        self._pictures = pictures
        self._position = 0

    def compose(self) -> ComposeResult:
        caption, content = self._pictures[self._position]
        yield Static(row((f" {caption}", "bold"), (f"  {self._position + 1} of {len(self._pictures)}", "dim")))
        yield Container(self._picture_widget(BytesIO(content), classes="picture"), id="frame")
        yield Static(Text(" h l other pictures   Esc close. Too coarse to read? Use the browser.", "dim"))

    async def action_step(self, direction: int) -> None:
        self._position = (self._position + direction) % len(self._pictures)
        await self.recompose()
