"""How Go's standard library and its usual routers spell what is sensitive."""

from shiftline.ecosystems.protocol import Risks

RISKS = Risks(
    routes=r"\.(Get|Post|Put|Patch|Delete|Any|GET|POST|PUT|PATCH|DELETE|Handle|HandleFunc|Mount|Route|Group|Static)"
    r"""\(\s*"([A-Z]+ )?/[^"]*"\s*(,|\)\s*$)|\.(GET|POST|PUT|PATCH|DELETE)\(\s*"",""",
    access=r"""\bjson:"-"|^\s*\w+\.Use\(|\.Unscoped\(""",
    settings=r"\b(LimitReader|MaxBytesReader|CheckRedirect|IsLoopback|IsPrivate|CheckOrigin|Allow(ed|All)?Origins)\b"
    r"""|"net/http/pprof\"""",
    injection=r"\btemplate\.(HTML|JS|URL|HTMLAttr)\(|\bexec\.Command(Context)?\(|\.Run(Script|String)\(",
    silences=r"#nosec\b|nolint:[\w, ]{0,60}gosec|gosec:disable",
    files=(".gosec.json",),
)
