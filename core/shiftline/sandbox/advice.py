"""The built-in hook. The sandbox would stop these commands anyway; this says early what to do instead."""

import re
from collections.abc import Iterator

from shiftline.ecosystems import PACKAGE_PROGRAMS, every
from shiftline.sandbox.hooks import Blocked
from shiftline.shell.parsing import Invocation, invocations

_CLOUDS = (
    "aws|gcloud|gsutil|az|doctl|flyctl|fly|heroku|vercel|netlify|wrangler|hcloud|linode-cli|scw|flarectl|cli53"
    "|gh|glab|kubectl|helm|supabase|stripe|vault"
)
_CHANGES = r"(create|add|put|set|update|edit|change|delete|remove|rm|attach|detach|import|execute|grant|revoke|write)\b"
# Each row has a request kind, the programs, and a pattern for their arguments. The first match wins.
_OUTSIDE = (
    ("domain", _CLOUDS, r"domains?\b.*\b(buy|register|purchase|transfer|renew|add)\b"),
    ("dns", _CLOUDS, rf"\b(dns|route53|records|record-sets?)\b.*\b{_CHANGES}|^rr(create|delete)"),
    ("dns", "nsupdate", ""),
    ("dns", "dnscontrol", r"^push\b"),
    ("access", _CLOUDS, rf"\b(iam|role|policy|access|secrets?|ssh-key|deploy-key)\b.*\b{_CHANGES}"),
    ("access", _CLOUDS, r"-iam-policy-binding|^create (cluster)?rolebinding|^ec2 authorize-"),
    ("access", "ssh-copy-id", ""),
    ("delete", _CLOUDS, r"(^|[ :])(delete|destroy|rm|rb|remove|terminate|uninstall|reset)\b"),
    ("delete", "terraform|tofu|terragrunt|pulumi|cdk", r"(^| )-?destroy\b"),
    ("schema", _CLOUDS, r"^(run|exec|ssh)\b.*\bmigrate\b|^db push\b"),
    ("spend", _CLOUDS, r"\b(run-instances|purchase|buy|(instances|droplet|vm|server|clusters|charges)[ :]create)\b"),
    ("spend", _CLOUDS, r"\b(addons:(create|upgrade)|ps:scale|create-(db-instance|cluster))\b"),
    ("other", "terraform|tofu|terragrunt|pulumi|cdk|kubectl|helm", r"(^| )(apply|up|deploy|install|upgrade)( |$)"),
    ("other", "fly|flyctl|vercel|netlify|wrangler", r"^deploy\b|(^| )--prod\b"),
    ("other", "gh|glab", r"^(pr merge|mr merge|release create)\b"),
    ("other", f"{PACKAGE_PROGRAMS}|twine|docker|podman", r"^(publish|upload|push)( |$)"),
)
# These calls change only the machine that they run on.
_STAYS_LOCAL = re.compile(
    r"supabase (?!.*--(linked|db-url))(db reset|migration new|stop)|helm (dep\w*|repo|plugin) |kubectl config "
)
# These reach the test database unless they are pointed at another machine.
_MIGRATES = re.compile(r"\b(migrate|alembic .*(up|down)grade|flyway|liquibase|dbmate|db push|(alter|create) table)\b")
_DELETES = re.compile(
    r"\b(dropdb|db:(drop|reset)|drop (table|database|schema)|truncate|delete from|flush(all|db)?|dropdatabase)\b"
)
_DATABASE_TOOLS = {
    "psql", "mysql", "mariadb", "mongos", "mongosh", "redis-cli", "dropdb", "make", "ssh",
    *every(lambda ecosystem: ecosystem.code.migrators),
}  # fmt: skip
_HOST = r"(?:[^/@\s]*@)?(\[[^]]*\]|[^/:\s?]*)"
_WEB_HOST = re.compile(rf"https?://{_HOST}")
_DATABASE_HOST = re.compile(
    rf"(?:^|[ =:])(?:postgres|mysql|mariadb|mongodb|redis|mssql|sqlserver)[\w+]*://{_HOST}"
    rf"|(?:(?:^| )(?:-h|--host)[ =]|\b(?:PG|MYSQL_|POSTGRES_|DB_|DATABASE_|REDIS_)HOST=){_HOST}"
)
_PAYLOADS = ("-H", "--header", "-d", "--data", "--data-raw", "--json", "-e", "--referer")
_LOCAL = re.compile(r"|(.*\.)?localhost|127\..*|\[?::1\]?|0\.0\.0\.0|[/$.~].*")
_HARMLESS = re.compile(r"(^| )(--help|help|--dry-?run(?!=(none|false))\S*|plan|template)( |$)")
_INSTALLS = re.compile(rf"({PACKAGE_PROGRAMS})( pip)? (install|add|i|get|require) ")


def refuse_outside_work(script: str) -> None:
    for call in invocations(script):
        if _pushes(call):
            raise Blocked(
                "Not run: the sandbox cannot push. After `submit_work` the line pushes your branch, and the operator "
                "decides the merge. If the ticket needs another push, use `request` with the exact command."
            )
        for kind in _kinds(call):
            raise Blocked(
                f"Not run: `{call.program}` would act outside the sandbox, which waits for the operator. If the ticket "
                f"needs it, use `request` with kind `{kind}`, the reason and the exact command."
            )


def advice_on_failure(script: str) -> str:
    if any(_INSTALLS.match(" ".join([call.program, *call.arguments])) for call in invocations(script)):
        return "\n[There is no network. For a new package, edit the manifest and use `request` with kind `dependency`.]"
    return ""


def _pushes(call: Invocation) -> bool:
    """Whether the call is a `git push` that leaves the sandbox. A push to a local folder does not."""
    words = list(call.arguments) if call.program == "git" else []
    while words and words[0].startswith("-"):
        del words[: 2 if words[0] in ("-C", "-c", "--git-dir", "--work-tree") else 1]
    target = next((word for word in words[1:] if not word.startswith("-")), "")
    local = re.match(r"/tmp/|file:///tmp/|\.\.?(/|$)|\$.*/", target)
    return words[:1] == ["push"] and not local and not {"--help", "-h"} & set(words)


def _kinds(call: Invocation) -> Iterator[str]:
    text = " ".join(call.arguments)
    is_database_tool, whole = call.program in _DATABASE_TOOLS, " ".join([*call.settings, text])
    if is_database_tool:
        # A cache's address says nothing of where a migration goes.
        whole = whole if call.program == "redis-cli" else re.sub(r"\S*(redis\w*://|REDIS_HOST=)\S*", "", whole)
        hosts = ["".join(found) for found in _DATABASE_HOST.findall(whole)]
    else:
        flags = zip(["", *call.arguments], call.arguments, strict=False)
        hosts = _WEB_HOST.findall(" ".join([*call.settings, *(word for flag, word in flags if flag not in _PAYLOADS)]))
    if call.program == "ssh":
        hosts += [word for word in call.arguments if not word.startswith("-")][:1]
    remote = any(not _LOCAL.fullmatch(host) for host in hosts)
    # A cloud's tool that is pointed at loopback is talking to an emulator.
    if _HARMLESS.search(text) or (hosts and not remote) or "--local" in call.arguments:
        return
    for kind, programs, pattern in () if call.is_own or _STAYS_LOCAL.match(f"{call.program} {text}") else _OUTSIDE:
        if call.program in programs.split("|") and re.search(pattern, text[:2000]):
            yield kind
    if re.search(r"(-X ?|--request[ =]|--method[ =]|^)DELETE\b", text) and (
        call.program in ("gh", "glab") or (remote and call.program in ("curl", "wget", "http"))
    ):
        yield "delete"
    if remote and is_database_tool:
        said = f"{call.program} {text[:2000]}".lower()
        if _DELETES.search(said) or (call.program == "ssh" and re.search(r"\brm ", said)):
            yield "delete"
        if _MIGRATES.search(said):
            yield "schema"
        if re.search(r"\b(grant|revoke|(create|alter|drop) (user|role))\b", said):
            yield "access"
