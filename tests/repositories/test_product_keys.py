import pytest
from pydantic import ValidationError

from shiftline.config.product import ProductSettings


@pytest.mark.parametrize(("typed", "folder"), [("./apps/web/", "apps/web"), (".", ""), ("", "")])
def test_a_folder_is_normalized(typed, folder):
    assert ProductSettings(repo="app", folder=typed).folder == folder


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"folder": "../other"}, "from the repository's root"),
        ({"folder": "/srv/app"}, "from the repository's root"),
        ({"commit_subject": "{kind}: {title}"}, "unknown placeholder `{kind}`"),
        ({"commit_subject": "{ticket}"}, "holds {title}"),
        ({"commit_subject": "{title}\n\nMore"}, "one line"),
        ({"setup_secrets": ["NPM_TOKEN"], "env": {"NPM_TOKEN": "x"}}, "Remove it from env"),
    ],
)
def test_a_mistake_is_named(keys, message):
    with pytest.raises(ValidationError) as error:
        ProductSettings(repo="app", **keys)
    assert message in str(error.value)
