"""Which texts in the operator's package settings count as a login."""

import pytest

from shiftline.sandbox.base import Command
from shiftline.trees.logins import logins_lent_to

TOKEN = "t0k3n-4f9a8b7c6d5e"


def logins_of(tmp_path, text):
    (tmp_path / "settings").write_bytes(text.encode())
    return logins_lent_to(Command("", visible=(tmp_path / "settings",)))


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff//host/:_authToken={TOKEN}\r\n",
        f"; _auth = {TOKEN}",
        f'"//host/:_authToken" "{TOKEN}"',
        f"npmAuthToken: '{TOKEN}'",
        f'token = "Bearer {TOKEN}"',
        f"<server><password>{TOKEN}</password></server>",
        f"<httpHeaders><property><value>Bearer {TOKEN}</value></property></httpHeaders>",
        f"index-url = https://me:{TOKEN}@host/simple",
        f"registry=https://{TOKEN}@host/",
        f"channel_alias: https://host/t/{TOKEN}/main",
    ],
)
def test_a_login_is_found_in_each_form_of_settings(tmp_path, text):
    assert TOKEN in logins_of(tmp_path, text)


def test_a_password_that_is_a_word_counts_only_with_its_user(tmp_path):
    assert logins_of(tmp_path, "index-url = https://me:artifactory@host/simple") == {"me:artifactory"}


def test_settings_without_a_login_mask_nothing(tmp_path):
    text = "always-auth=true\nauth-type=legacy\n//host/:_authToken=${NPM_TOKEN}\n# The token goes here.\n"
    assert not logins_of(tmp_path, f"{text}index = ssh://deployment@host/index")
