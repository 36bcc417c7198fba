"""How Express, Fastify, Nest, Next and the browser's frameworks spell what is sensitive."""

from shiftline.ecosystems.protocol import Risks

RISKS = Risks(
    routes=r"\b(app|server|fastify|routes?|\w{0,30}[rR]outer)\.(get|post|put|patch|delete|all|route)\(\s*([\"'`][/*]|\{|$)"
    r"|@(Get|Post|Put|Patch|Delete|All|Controller|Mutation|Resolver)\(|^\s*[\"']use server[\"']"
    r"|\bexport (const|(async )?function) (GET|POST|PUT|PATCH|DELETE)\b|\b(public|protected|private)Procedure\b"
    r"|\bexport default (async )?function handler\b",
    access=r"@(UseGuards|Roles?|Public|Exclude|Expose)\(|\b(APP_GUARD|[cC]anActivate|useGlobalGuards|beforeEnter)\b"
    r"|\b(getServerSession|getSession|passport|preHandler|ProtectedRoute|PrivateRoute)\b|\bmatcher:\s*[\[\"']"
    r"|\bexport (default )?(async )?function middleware\b|\breq\.session\.\w+\s*=[^=]|\.\.\.req\.body\b",
    settings=r"\b(app|server|\w{0,30}[rR]outer)\.use\(|\b(helmet|forbidNonWhitelisted|Throttler\w*|SkipThrottle)\b"
    r"|@Throttle\(|\btrust ?[pP]roxy\b|\b(nodeIntegration|contextIsolation|remotePatterns|dangerouslyAllow\w+)\b",
    injection=r"\b(dangerouslySetInnerHTML|insertAdjacentHTML|v-html|execSync|child_process)\b|\.(inner|outer)HTML\s*\+?=[^=]"
    r"|\{@html\b|\{\{\{|\bnew Function\(|\bdocument\.write\(|\.(whereRaw|raw)\(|\bshell:\s*true",
    silences=r"eslint-disable.{0,100}(security|no-danger|no-eval|no-unsanitized|no-v-html|no-script-url)",
    files=(".nsprc", "audit-ci.json*"),
)
