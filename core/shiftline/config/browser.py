"""The config's table for opening the product in a browser."""

import re

from pydantic import Field, field_validator, model_validator

from shiftline.config.pages import MAX_PAGES, MAX_STEPS, Page, parse_page, parse_step
from shiftline.config.values import Command, Seconds, Table, Text


class Browser(Table):
    """Opens every change in Chromium, inside the sandbox. It needs the `browser` extra."""

    start: Command  # The command that serves the product
    url: Text  # Where it then answers, on loopback
    pages: list[Text] = Field(["/"], max_length=MAX_PAGES)  # Opened for every change. A spec can add more
    login: list[Text] = Field([], max_length=MAX_STEPS)  # The steps that `log in` stands for
    hide: list[Text] = []  # CSS selectors for parts that are left out of the comparison
    chromium: Text | None = None  # The browser's path, if it is not on PATH
    seconds: Seconds = 90  # How long the product may take to start, and a page to load

    @property
    def login_paths(self) -> list[str]:
        """The path at which the login starts, if its steps name one."""
        return [step.target for step in map(parse_step, self.login) if step.action == "open"][:1]

    @field_validator("url")
    @classmethod
    def _on_loopback(cls, url: str) -> str:
        found = re.fullmatch(r"https?://(?:127\.0\.0\.1|localhost|\[::1\])(?::(\d{1,5}))?(/[^\s?#]*)?", url)
        if not found or not 0 < int(found[1] or 80) < 65536:
            raise ValueError("must be an address on loopback, such as http://127.0.0.1:3000.")
        return url.rstrip("/")

    @field_validator("pages")
    @classmethod
    def _readable_pages(cls, pages: list[str]) -> list[str]:
        for page in pages:
            parse_page(page)
        return pages

    @field_validator("login")
    @classmethod
    def _readable_steps(cls, steps: list[str]) -> list[str]:
        if any(parse_step(step).action == "log in" for step in steps):
            raise ValueError("`log in` cannot be one of its own steps.")
        return steps

    @model_validator(mode="after")
    def _login_is_known(self) -> "Browser":
        if not self.login and any(step.action == "log in" for page in self.pages for step in parse_page(page).steps):
            raise ValueError("a page has the step `log in`, so `login` must list the steps that it stands for.")
        return self


def page_to_open(browser: Browser | None, line: str) -> Page:
    """Parse a page's line. Raises `ValueError` if it cannot be read, or if the config lacks what the page needs."""
    page = parse_page(line)
    if browser is None:
        raise ValueError("the config has no [browser], so no page can be opened")
    if not browser.login and any(step.action == "log in" for step in page.steps):
        raise ValueError("the config has no browser.login, so there is no step `log in`")
    return page
