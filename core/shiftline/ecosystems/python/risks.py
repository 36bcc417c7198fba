"""How Django, Flask and FastAPI spell what is sensitive."""

from shiftline.ecosystems.protocol import Risks

RISKS = Risks(
    routes=r"""^\s*(re_path|path|url)\(\s*(r?["']|$)|\burlpatterns\b|\brouter\.register\(|@(action|api_view)\("""
    r"""|@\w+\.(route|api_route|websocket|get|post|put|patch|delete)\(|\bAPIRouter\("""
    r"|\.(include_router|add_url_rule|add_api_route|register_blueprint|mount)\("
    r"|\b((Create|Update|Destroy|List|Retrieve)ModelMixin|ModelViewSet|ReadOnlyModelViewSet|http_method_names)\b",
    access=r"\b(AllowAny|UserPassesTestMixin|user_passes_test|test_func|read_?only_fields|response_model\w*|write_only)\b"
    r"|\b(Depends|Security)\(\s*[\w.]{0,40}(user|token|active|verify|require|scope)|\bCurrent\w{0,20}User\b"
    r"""|\bfields\s*=\s*["']__all__|\bdependencies\s*=\s*\[\s*(Depends|Security)|\bis_active\b""",
    settings=r"^\s*(DEBUG|MIDDLEWARE|ALLOWED_HOSTS|INTERNAL_IPS|REST_FRAMEWORK|SESSION_[A-Z_]+)\b\s*(\+?=|\.|:)"
    r"|\bverify\s*=\s*False|\bCERT_NONE\b|\bcheck_hostname\b|\bdebug\s*=\s*True|\.add_middleware\("
    r"|\ballow_(origins?\w*|methods|headers)\b|\bxframe_options_\w+|\bthrottle_(classes|scope)\b|RateThrottle\b"
    r"|\burl_has_allowed_host_and_scheme\b|\bsafe_join\b|@(cache_page|never_cache|require_(POST|GET|http_methods))\b",
    injection=r"\b(mark_safe|Markup|RawSQL|render_template_string)\(|\|\s*safe(seq)?\b|\bautoescape\b|\.(raw|extra)\("
    r"|\bshell\s*=\s*True|\bos\.(system|popen)\(|\b(pickle|marshal)\.loads?\(|\byaml\.(unsafe_)?load\(|\.extractall\(",
    silences=r"#\s*(nosec\b|noqa:[\w, ]{0,60}\bS\d{3})|\bSILENCED_SYSTEM_CHECKS\b",
    files=(".bandit", "bandit.y*ml", ".safety-policy.y*ml"),
)
