"""How Rails and Sinatra spell what is sensitive."""

from shiftline.ecosystems.protocol import Risks

RISKS = Risks(
    routes=r"""^\s*((get|post|put|patch|delete|match|root)[ (]+(["':]|to:)|(resources?|namespace)[ (]+:|mount [A-Z])""",
    access=r"\bskip_(before|around|after)_action\b|\bbefore_action[ (]+:(require|ensure|check|verify|restrict|only)"
    r"|\.permit[(!]|\bparams\.expect\(|\bto_unsafe_h\b|\bpolicy(_scope)?\(|\b(can|cannot)(\?| :)|\baccessible_by\b"
    r"|\.visible(_to|_for)\b"
    r"|\bdevise(_for)?\b|\bunscoped\b|\bdefault_scope\b|\breset_session\b|\bsession\[:\w+\]\s*=[^=]",
    settings=r"\b(protect_from_forgery|\w*forgery_protection\w*|verify_authenticity_token|filter_parameters)\b"
    r"|\bRack::Attack\b|\bconfig\.(hosts|session_store|consider_all_requests_local)\b|\bVERIFY_NONE\b"
    r"|\bmiddleware\.(use|insert\w*|delete|swap)\b|\ballow_other_host\b|^\s*(throttle|safelist)[ (]|\bcaches_page\b",
    injection=r"\.html_safe\b|(?<![\w.:])raw[( ](?!=)|<%==|\.constantize\b|\b(Marshal|YAML)\.(unsafe_)?load\b"
    r"""|\b(where|order|joins|select|having|group|pluck|find_by_sql|execute|sql)[( ]\s*"[^"]{0,300}#\{"""
    r"|\b(instance|class)_eval\b|(?<![\w.])system[( ][\"']|%x[({]|\b(public_)?send\(\s*params|\bsend_file\b",
    silences=r"rubocop:(disable|todo) .{0,100}(Security/|Rails/OutputSafety)",
    files=("brakeman.*", ".bundler-audit.yml"),
)
