"""The words with which programs name sensitive things, in any language and any style of name."""

import re
from functools import lru_cache

from shiftline.journal.evidence import Concern

_PERSON = "user|customer|member|account|client|patient|employee|person|profile|contact|subscriber|recipient|student"
_RANK = "admin|administrator|staff|moderator|mod|owner|role|manager|collaborator|member|editor|user|access|scope"
_DEED = (
    "create|edit|update|delete|destroy|view|see|read|write|manage|access|moderate|invite|publish|approve|transfer|admin"
)

# A name with one of these words is sensitive wherever it stands.
_PLAIN: dict[Concern, str] = {
    "access": r"o?auth[nz]?|(un|re|de)?auth(ed|entic\w+|ori[sz]\w+)|authorit(y|ies)|oidc|openid|saml|sso|ldap|acl|rbac"
    r"|permissions?|perms?|privileges?|forbidden|access (denied|control|level)|super ?(user|admin)|impersonat\w+|sudo"
    r"|log ?(in|out)|logged in|sign ?(in|out)|signed in|passw(or)?ds?|passphrase|passkeys?|webauthn|t?otp|mfa|2 fa"
    r"|two factor|credentials?|jwt|jwks|bearer|magic link|(api|access|secret|signing|private) keys?|secrets?"
    r"|(access|refresh|reset|session|api|invite|invitation|confirmation|remember) tokens?"
    r"|verification (keys?|codes?|tokens?)|is (admin|administrator|staff|moderator|owner|collaborator|banned)"
    rf"|(requires?|ensure|assert|check|verify|only|must be) ({_RANK})s?|has (any )?(role|access|scope)s?"
    rf"|({_RANK})s? (only|required)|(can|may|cannot) (be )?({_DEED})\w*|user can|has rights?"
    r"|(verify|validate|check|generate|create|issue|parse|decode|revoke|rotate) (\w+ )?tokens?|share (token|key|link)s?"
    r"|token (expir\w+|hash|digest|lifetime)|(destroy|invalidate|revoke|verify|regenerate) (\w+ )?sessions?"
    r"|session (store|key|expir\w+|timeout|lifetime|max age)|(verify|confirm|change) email|email verif\w+"
    r"|(allow|enable|disable|open) (\w+ )?(registration|sign ?up)s?|(registration|sign ?up)s? (open|enabled|allowed)"
    r"|(visible|accessible|available) (to|by|for) user|allowed roles"
    r"|(edit|view|read|writ|delet|manage)able by|(un)?ban user|user (roles?|bans?)",
    "security": r"[cx]srf|xss|ssrf|cors|csp|hsts|security|(in)?secure(?! random)|unsafe|(un)?trusted"
    r"|spoof\w*|nonce|\w*captcha|saniti[sz]\w+|(dom)?purif(y|ier)|bleach"
    r"|(html|sql|js|shell) (un)?escape\w*|(un)?escape (html|sql|js|shell|string)"
    r"|(en|de)crypt\w*|cipher\w*|[bs]crypt|argon|pbkdf|hmac|(start)?tls|ssl|http ?only|same ?site|constant time"
    r"|(set|delete|signed|session) cookies?|cookie (path|domain|age|name)|rate ?limit\w*|brute force|lockout"
    r"|(allow|white|block|black|deny) ?list\w*|allowed (hosts|origins|schemes|tags|attr\w*|domains|extensions|ips)"
    r"|(verify|check|valid|validate) signature|x (frame|content type) options|x forwarded \w+|referrer policy"
    r"|private (network|ip|address)\w*|(max|maximum) (\w+ )?(attempts|upload\w*)|chmod|setuid"
    r"|(encode|decode|clean|safe) html|html (encode|decode|filter)\w*|strip tags|safe (url|redirect|path|file ?name)"
    r"|max (body|file|request|response|payload) (size|bytes|length)|(body|upload) (size )?limit|nosniff|audit log"
    r"|allowed (mime|file|content) types|content disposition|timing safe|compare digest|(client|remote|real) ip",
    "money": r"billing|billed|payments?|payouts?|payroll|invoic\w+|refund\w*|stripe|paypal|braintree|adyen|paddle"
    r"|mollie|chargebee|razorpay|prices?|pricing|sub ?totals?|tax(es|able)?|vat|discount\w*|coupons?|vouchers?|cents"
    r"|fees?|surcharges?|money|ledger|wallet|salary|prorat\w+|exchange rate|(credit|gift) card|card number|iban"
    r"|(total|paid|due|net|gross|order|charge) amount|amount (due|paid|owed)|(order|cart|grand|line) total"
    r"|checkout session|(account|opening|closing) balance|shipping (cost|rate)s?"
    r"|is (pro|paid|premium)|(paid|pro|free) (plan|tier)|entitlements?|licen[cs]e key|trial (ends?|expir\w+|days)"
    r"|subscription (status|plan|tier)|(cancel|activate|active|renew) subscription",
    "personal data": r"ssn|social security|national id|passport (number|no)|date of birth|birth ?(date|day)|dob|gdpr"
    r"|ccpa|hipaa|pii|(an|pseud)onymi[sz]\w+|personal (data|info\w*)|consent\w*|redact\w*|data retention|telemetry"
    rf"|(delete|destroy|erase|purge|wipe|export) (my |all |current )?({_PERSON}|tenant)s?"
    rf"|({_PERSON}|tenant) (deletion|erasure|export)",
}
# These are sensitive in a condition or a query. Elsewhere they are everyday words.
_WHO = (
    r"admins?|administrator|staff|moderators?|owners?|owned|roles?|tenant id|current (user|account|tenant|team|member)"
    r"|(user|author|account|org|organi[sz]ation|team|workspace|company|customer) id|created by|principal|membership"
    r"|banned|suspended|anonymous|is (guest|private|public|approved|verified|locked|shared)|visibility|permitted"
)
# These are sensitive in a sum.
_AMOUNT = r"amounts?|balance|costs?|charges?|credits?|deposit|commission|currency|revenue"
# These are sensitive where they are logged, sent or exported.
_CONTACT = r"e ?mails?|phone|mobile|(ip|home|street|postal) address|remote (ip|addr)|postcode|zip code|(last|full) name"
# A comment or a test's name with one of these says that the change is about an attack.
_ATTACK = (
    r"xss|[cx]srf|ssrf|idor|xxe|re ?dos|d?dos attack|denial of service|cve \d+|ghsa|vulnerab\w+|exploit\w*|malicious\w*"
    r"|attack(ers?|s)?|(sql|command|shell|header|html|script|csv|formula|template) injection|(path|directory) traversal"
    r"|open redirect|zip ?(bombs?|slip)|brute forc\w+|privilege escalation|clickjack\w+|spoof\w*|hijack\w*"
    r"|(user|account|email) enumeration|mass assignment|prototype pollution"
)
# A test with one of these in its name is about who may do what.
_REFUSAL = (
    r"unauthori[sz]ed|forbidden|forbids|403|permissions?|non (admin|owner|member|staff)s?"
    r"|(an)?other (user|tenant|account|team|org\w*|customer)s?|someone else\w*"
)

_PLAIN_WORDS = {concern: re.compile(rf"\b({words})\b") for concern, words in _PLAIN.items()}
WHO, AMOUNT, CONTACT, ATTACK, REFUSAL = (
    re.compile(rf"\b({words})\b") for words in (_WHO, _AMOUNT, _CONTACT, _ATTACK, _REFUSAL)
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


@lru_cache(maxsize=50_000)
def words_of(name: str) -> str:
    """`isAdmin`, `IS_ADMIN` and `is-admin` all give "is admin"."""
    return " ".join(_WORD.findall(name)).lower()


@lru_cache(maxsize=50_000)
def concern_of(name: str) -> Concern | None:
    """What a name is about, if it is sensitive wherever it stands."""
    words = words_of(name)
    return next((concern for concern, pattern in _PLAIN_WORDS.items() if pattern.search(words)), None)
