"""Each line holds its own secrets."""

import os
from base64 import b64encode
from http.server import BaseHTTPRequestHandler

import pytest

from shiftline.demo.server import call
from shiftline.evidence.pushing import holds_a_secret
from shiftline.line import Line
from world import World, commit, git, put, run, web_server

FIRST, SECOND = "first-" + "k3y" * 6, "second-" + "k3y" * 6


def test_a_key_is_masked_in_a_fact_that_is_proposed_as_the_first_call(world):
    world.keys(DEPLOY_TOKEN=FIRST)
    Line(world.vault).memory.propose("deploy.token", FIRST, f"It is {FIRST}.", "assistant")
    history = git(world.vault, "log", "--patch")
    assert FIRST not in history and "It is [secret]." in history


def test_two_lines_in_one_process_keep_their_own_keys(world, model, monkeypatch):
    """litellm finds this provider's key and address by itself, so it too must ask the right line."""
    keys = []

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            keys.append((self.path.split("/")[1], self.headers["Authorization"].split()[1]))
            self.send_error(401)

    other = World(world.folder / "other", model, world.address)
    with web_server(Provider) as address:
        # If the address were not found, the call would still stay on this machine.
        monkeypatch.setenv("HTTPS_PROXY", address)
        for one, name, key in ((world, "first", FIRST), (other, "second", SECOND)):
            one.keys(
                MISTRAL_API_KEY=key,
                MISTRAL_API_BASE=f"{address}/{name}/v1",
                MISTRAL_AZURE_API_BASE=f"{address}/{name}/v1",
            )
            one.configure(models={"default": {"name": "mistral/small", "api_base": None}})
            one.line.add("Make it")
        for one in (world, other):
            one.line.tick()
    assert keys == [("first", FIRST), ("second", SECOND)]
    assert "MISTRAL_API_KEY" not in os.environ
    assert world.line.redact(f"{FIRST} {SECOND}") == f"[secret] {SECOND}"


@pytest.mark.parametrize(
    ("name", "value", "text", "masked"),
    [
        ("DB_PASSWORD", "Tr0ub4dor&3", "xTr0ub4dor&3x Tr0ub4dor%263", "x[secret]x [secret]"),
        ("MYSQL_PWD", "hunter2", "mysql -phunter2", "mysql -p[secret]"),
        ("SMTP_PASS", "swordfish", "swordfish, not swordfishes", "[secret], not swordfishes"),
        (
            "ADMIN_PASSWORD",
            "tiger",
            "a tiger; password=tiger; me:tiger@db",
            "a tiger; password=[secret]; me:[secret]@db",
        ),
        ("DATABASE_URL", "postgres://shop:opensesame@db/shop", "shop says opensesame", "shop says [secret]"),
        ("CACHE", "redis://:p%40ss-w0rd@cache", "p@ss-w0rd", "[secret]"),
        ("JDBC", "jdbc:postgresql://db/shop?user=shop&password=s3cr3t-pw", "s3cr3t-pw", "[secret]"),
        ("STAGING_LOGIN", "k3Jx9vQ2mZ7", "k3Jx9vQ2mZ7", "[secret]"),
    ],
)
def test_a_short_password_is_masked(world, name, value, text, masked):
    world.keys(**{name: value})
    assert world.line.redact(text) == masked


def test_a_password_is_found_under_any_usual_name_and_in_any_usual_form(world):
    forms = dict.fromkeys(["ADMINPASS", "smtpPass", "MYSQLPWD", "PW", "DB_PASSWORD2", "PRIVATEKEY", "HTTP_AUTH"], "%s")
    forms |= {
        "BASIC_AUTH": "ann:%s",
        "MYSQL": "root:%s@tcp(db:3306)/shop",
        "MSSQL": "Password=%s;Server=db",
        "JAVA_OPTS": "-Ddb.password=%s",
        "HEADER": "Bearer %s",
        "SETTINGS": '{"password":"%s"}',
        "SHOP": "https://ann:%s/x@example.com/",
        "SLACK_URL": "https://hooks.example.com/services/T0/%sx4Kq9Zr2Lm7Pw",
    }
    world.keys(**{name: form % f"Summer{2000 + n}" for n, (name, form) in enumerate(forms.items())})
    assert "Summer" not in world.line.redact((world.vault / ".shiftline/env").read_text())


def test_a_password_is_masked_in_base64(world):
    world.keys(DB_PASSWORD="Tr0ub4dor&3")
    for user in ("", "a:", "me:", "you:"):
        assert "[secret]" in world.line.redact(b64encode(f"{user}Tr0ub4dor&3\n".encode()).decode())


def test_ordinary_values_are_not_secrets(world):
    values = {
        "DEBUG": "true",
        "PORT": "8000",
        "NODE_ENV": "production",
        "AWS_REGION": "eu-west-1",
        "MODEL": "Qwen2.5-7B-q4f16",
        "ADMIN_EMAIL": "ann2b@example.com",
        "OPENAI_API_KEY": "ollama",
        "USE_TOKEN": "false",
        "POSTGRES_PASSWORD": "postgres",
        "DATABASE_URL": "postgres://bookshop:bookshop@localhost:5432/bookshop",
        "TOKEN_TTL": "86400000",
        "TOKEN_HEADER": "Authorization",
        "SORT_KEY": "created_at",
        "TOKEN_URL": "https://example.com/oauth2/v1/token",
        "PASSWORD_RESET_URL": "http://localhost:8000/reset",
        "PROXY_BYPASS": "example.org",
        "MAIL_AUTH": "cram-md5",
        "AGENT_SETTINGS": '{"apiKey":"{env:PROVIDER_KEY}","token":"${TOKEN_2}"}',
        "DOCS": "https://example.com/getting-started-with-version-2",
    }
    world.keys(**values)
    text = " ".join(f"{name}={value}" for name, value in values.items())
    assert world.line.redact(text) == text


def test_a_short_password_reaches_neither_the_provider_nor_a_branch(world):
    world.keys(DB_PASSWORD="blue-Fox-42", DATABASE_URL="postgres://shop:redFox4242@db/shop", DEBUG="true")
    leak = run("echo blue-Fox-$((41 + 1)) redFox$((4241 + 1)) true | tee settings.txt")
    printed, refused = world.try_tools(leak, call("submit_work", summary="Done."))[:2]
    assert "[secret] [secret] true" in printed and "holds one of the operator's secrets" in refused
    assert "Fox-42" not in git(world.product, "log", "--all", "--patch")


def test_a_commit_of_the_operators_with_a_known_password_is_held(world):
    mirror = world.line.merges._trees().mirror
    base = mirror.fetch_base()
    commits = [
        mirror.commit(mirror.git.tree_with(base, {path: mirror.git.store(text)}), [base], "Mine")
        for path, text in (("calc.sh", "blue-Fox-42"), ("calc.sh", "true"))
    ]
    world.keys(DB_PASSWORD="blue-Fox-42", DEBUG="true")
    assert [holds_a_secret(mirror, one) for one in commits] == [True, False]


def test_an_agent_cannot_write_the_mask_over_a_password_that_the_product_holds(world):
    world.keys(DB_PASSWORD="blue-Fox-42")
    commit(world.product, {"compose.yml": "password: blue-Fox-42\n"})
    results = world.try_tools(
        call("read", path="compose.yml"),
        put("compose.yml", "password: [secret]\nport: 1\n"),
        call("submit_work", summary="Done."),
    )
    assert "compose.yml now has [secret] where" in results[2]
