"""RE2 patterns for vendor tokens, private keys and quoted values.

The secret is the last group that took part in a match, or the whole match if there is none.
"""

from typing import Any

type Span = tuple[int, int]

CUT = "(?:)"
"""Matches nothing. Only the part of a pattern before its last `CUT`, back to the one before, is in the prefilter.

Whole patterns with long repetitions would multiply the states of the prefilter's automaton, and slow it tenfold."""

VENDOR_TOKENS = {
    "1password secret key": r"\bA3-[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}\b",
    "1password": r"\bops_eyJ[\w+/=-]{40,}",
    "adobe": r"\bp8e-[A-Za-z0-9]{32}",
    "age": r"\bAGE-SECRET-KEY-1[0-9A-Z]{50,}",
    "airtable": r"\bpat[A-Za-z0-9]{14}\.[0-9a-f]{64}",
    "alibaba": r"\bLTAI[A-Za-z0-9]{20}\b",
    "anthropic": r"\bsk-ant-[a-z]+\d\d-[\w-]{16,}",
    "artifactory": r"\b(?:AKCp|cmVmd)[A-Za-z0-9]{56,}",
    "atlassian": r"\bATATT3[\w=-]{40,}",
    "aws": r"\b(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "azure": rf"[\w~.]{{3}}{CUT}\dQ~{CUT}[\w~.-]{{31,}}",
    "bedrock": r"\b(?:ABSK|bedrock-api-key-)[A-Za-z0-9+/=]{60,}",
    "brevo": r"\bxkeysib-[\w-]{64,}",
    "databricks": r"\bdapi[0-9a-f]{32}",
    "digitalocean": r"\bdo[opr]_v1_[0-9a-f]{64}",
    "discord webhook": r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{20,})",
    "docker": r"\bdckr_[op]at_[\w-]{20,}",
    "doppler": r"\bdp\.(?:pt|st|ct|sa|scim|audit)\.[\w.-]{30,}",
    "dynatrace": r"\bdt0[a-z]\d\d\.\w{24}\.\w{40,}",
    "figma": r"\bfigd_[\w-]{30,}",
    "fly": r"\bfm[12][ar]?_[\w+/=-]{40,}",
    "github": r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,})",
    "gitlab": r"\bgl(?:pat|rt|dt|ptt|cbt|oas|ft|ffct|imt|agent|soat)-[\w.-]{19,}\w",
    "google": r"\b(?:AIza[\w-]{35,}|GOCSPX-[\w-]{20,}|ya29\.[\w.-]{20,}|1//0[\w-]{40,})",
    "grafana": r"\bgl(?:sa|c)_[\w+/=]{32,}",
    "graphsvc": r"\bgsvc_[\w-]{43,}",
    "groq": r"\bgsk_[A-Za-z0-9]{40,}",
    "heroku": r"\bHRKU-[\w-]{36,}",
    "hugging face": r"\bhf_[A-Za-z0-9]{30,}",
    "jwt": r"\beyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*",
    "langsmith": r"\blsv2_(?:pt|sk)_\w{32,}",
    "linear": r"\blin_(?:api|oauth)_[A-Za-z0-9]{32,}",
    "mailchimp": r"\b[0-9a-f]{32}-us\d\d?\b",
    "mailgun": r"\bkey-[0-9a-f]{32}\b",
    "meta": r"\bEAA[ACM][A-Za-z0-9]{56,}",
    "netlify": r"\bnfp_[A-Za-z0-9]{32,}",
    "new relic": r"\bNR(?:AK|II|JS)-[\w-]{19,}",
    "notion": r"\b(?:ntn|secret)_[A-Za-z0-9]{40,}",
    "npm": r"\bnpm_[A-Za-z0-9]{36,}",
    "octopus": r"\bAPI-[A-Z0-9]{26,}\b",
    "openai": r"\bsk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|[A-Za-z0-9]{20,})",
    "openshift": r"\bsha256~[\w-]{43}",
    "perplexity": r"\bpplx-[A-Za-z0-9]{40,}",
    "planetscale": r"\bpscale_(?:tkn|pw|oauth)_[\w.=-]{30,}",
    "postgres password hash": r"\b(?:md5[0-9a-f]{32}\b|SCRAM-SHA-256\$\d+:[\w+/=$:]+)",
    "postman": r"\bPMAK-[0-9a-f-]{40,}",
    "prefect": r"\bpn[ub]_[A-Za-z0-9]{36}",
    "pulumi": r"\bpul-[0-9a-f]{40}",
    "python packages": r"\bpypi-AgE[\w-]{40,}",
    "readme": r"\brdme_[a-z0-9]{60,}",
    "replicate": r"\br8_[A-Za-z0-9]{30,}",
    "ruby gems": r"\brubygems_[0-9a-f]{48}",
    "sendgrid": r"\bSG\.[\w-]{20,}\.[\w-]{20,}",
    "sentry": r"\bsntry[su]_[\w+/=]{40,}",
    "shippo": r"\bshippo_(?:live|test)_[0-9a-f]{40}",
    "shopify": r"\bshp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}",
    "slack webhook": r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})",
    "slack": r"\b(?:xox[abeoprs]|xapp)-\d[\w-]{10,}",
    "sonar": r"\bsq[apu]_[0-9a-f]{40}",
    "sourcegraph": r"\bsgp_\w{40,}",
    "square": r"\bsq0(?:atp|csp)-[\w-]{22,}",
    "stripe": r"\b(?:[sr]k_(?:live|test|prod)|whsec)_[A-Za-z0-9]{16,}",
    "supabase": r"\b(?:sbp_[0-9a-f]{40}|sb_secret_[\w-]{20,})",
    "tailscale": r"\btskey-[a-z]+-[\w-]{20,}",
    "teams webhook": r"\.webhook\.office\.com/webhookb2/([\w@/-]{40,})",
    "telegram": r"\b(?:bot)?\d{8,10}:(AA[\w-]{32,})",
    "terraform": r"\.atlasv1\.([\w=-]{40,})",
    "twilio": r"\bSK[0-9a-f]{32}\b",
    "vault": r"\bhv[sbr]\.[\w-]{24,}",
    "xai": r"\bxai-[A-Za-z0-9]{40,}",
}

# Output that was cut by `head` or `tail` holds only one end of a key, so each end is enough.
# A line may begin with a line number or a diff's sign, and its break may be written as `\n`.
_LINE_BREAK = r"(?:\s|\\+[nr])+(?:\d+(?:\s+|:|\xe2\x86\x92)|[#>-] ?)?\s*"
_KEY_KIND = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_KEY_HEADERS = rf"(?:{_LINE_BREAK}[A-Z][\w-]+: [\w ,.-]+)*"
_KEY_BODY = rf"[\w+/=]{{16,}}(?:{_LINE_BREAK}[\w+/=]{{16,}})*"
PRIVATE_KEYS = (
    rf"-----BEGIN {CUT}{_KEY_KIND}{_KEY_HEADERS}(?:{_LINE_BREAK})?({_KEY_BODY}(?:{_LINE_BREAK}[\w+/]*=[\w+/=]*)*)",
    rf"({_KEY_BODY}(?:{_LINE_BREAK}[\w+/=]+){{0,2}})(?:{_LINE_BREAK})?\+?{CUT}-----END {CUT}{_KEY_KIND}",
    r"\bLS0tLS1CRUdJTi(?:BSU0EgUFJJVkFURS|BQUklWQVRF|BFQyBQUklWQVRF|BPUEVOU1NI)[\w+/=]+",
)

# An unquoted value ends where a shell word would. A quoted one never begins with what follows a closing quote,
# or `grep "password=" a | grep "b"` would lose its pipe.
UNQUOTED_VALUE = r"""(?:[^\s"'`\\;&|<>()]|\\[$!&;#*?|<>() ])+"""
_VALUE_START = r"""(?:[^\s"'`\\;&|<>(),]|[;&|<>(][\w!@#%^*+-]{5})"""
VALUE = (
    rf"""(?:"({_VALUE_START}(?:[^"\\\n]|\\.)*)"(?:\W|$)|\$?'({_VALUE_START}[^'\n]*)'(?:\W|$)|\\+"({_VALUE_START}[^"\\\n]*)\\+"|"""
    rf"({UNQUOTED_VALUE}))"
)


def get_prefilter_pattern(pattern: str) -> str:
    """Return the part of `pattern` that the prefilter searches for. See `CUT`."""
    return pattern.split(CUT)[-2] if CUT in pattern else pattern


def get_value_span(match: Any) -> Span:
    """Return the span of the last group that took part in `match`. RE2's `lastindex` is several times slower."""
    group = match.re.groups
    span: Span = match.span(group)
    while span[0] < 0:
        group -= 1
        span = match.span(group)
    return span
