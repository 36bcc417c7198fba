"""How Spring and Jakarta spell what is sensitive."""

from shiftline.ecosystems.protocol import Risks

RISKS = Risks(
    routes=r"@((Get|Post|Put|Patch|Delete|Request|Message)Mapping|RepositoryRestResource|WebServlet|Path)\b",
    access=r"@(Secured|RolesAllowed|PermitAll|DenyAll|PreFilter|PostFilter|JsonIgnore|JsonView|InitBinder)\b"
    r"|\.(permitAll|denyAll|anonymous|(request|ant|mvc)Matchers|has(Any)?Authority|set(Dis)?[aA]llowedFields)\("
    r"|\b(GrantedAuthority|UserDetails\w*|addInterceptor|excludePathPatterns)\b|\bROLE_[A-Z]+",
    settings=r"@CrossOrigin\b|\b(allowedOrigin\w*|frameOptions|HostnameVerifier|\w*TrustManager|addFilter\w*)\b"
    r"|\bmanagement\.endpoints?\.|\bh2\.console\b|\binclude-stacktrace\b|^\s*exposure:",
    injection=r"\bth:utext\b|\b(ObjectInputStream|ProcessBuilder|SpelExpressionParser|createNativeQuery)\b"
    r"|\bgetRuntime\(\)\.exec\b|\b(enable|activate)DefaultTyping\b",
    silences=r"@SuppressFBWarnings\b|@SuppressWarnings\(.{0,100}(java|squid|findsecbugs):",
    files=("*suppressions.xml", "spotbugs-exclude*.xml"),
)
