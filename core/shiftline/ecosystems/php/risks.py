"""How Laravel and Symfony spell what is sensitive."""

from shiftline.ecosystems.protocol import Risks

RISKS = Risks(
    routes=r"\bRoute::\w+\(|[#@]\[?Route\(|\$(router|app|routes)->(get|post|put|patch|delete|any|match|group|add)\(",
    access=r"\bGate::|->(can|cannot|cant|canAny)\(|@(can|cannot|canany|guest)\b|\b(without)?[mM]iddleware\("
    r"|\$(fillable|guarded|hidden|visible|policies)\b\s*=|\b(forceFill|forceCreate|unguard|withoutGlobalScopes?)\("
    r"|\b(abort_if|abort_unless|[iI]sGranted|denyAccessUnlessGranted)\(|\$request->all\(\)|\bextends Voter\b"
    r"""|(::|->)(visible\w*|forUser)\(|\bscopes\(\[?["']visible""",
    settings=r"\bAPP_(DEBUG|KEY)\b|\$(middleware\w*|routeMiddleware|except|proxies)\b\s*(=|->)|\bthrottle:"
    r"""|["']verify["']\s*=>\s*false|\b(hasValidSignature|temporarySignedRoute|signedRoute)\(|\bHash::""",
    injection=r"\{!!|\|\s*raw\b|\b(where|orWhere|select|orderBy|having|groupBy)Raw\(|\bDB::(raw|statement|unprepared)\("
    r"|\b(unserialize|shell_exec|passthru|proc_open|htmlspecialchars|strip_tags|HtmlString)\(",
    silences=r"@psalm-(suppress Tainted|taint-escape)|phpcs:(ignore|disable) .{0,100}Security",
)
