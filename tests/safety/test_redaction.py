import pytest
import tree_sitter
import tree_sitter_bash
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.safety import redact
from graphsvc.safety.patterns import VENDOR_TOKENS

MIXED = "aB3dE6gH9k" * 8
HEX = "0a1b2c3d" * 8
WORD = "sword" + "fish"

# The public part, the secret's prefix, and the rest of it.
TOKENS = {
    "1password": ("", "ops_eyJ", MIXED),
    "1password secret key": ("", "A3-", "AB12CD-EF34GH-JK56L-MN78P-QR90S-TU12V"),
    "adobe": ("", "p8e-", MIXED[:32]),
    "alibaba": ("", "LTAI", MIXED[:20]),
    "artifactory": ("", "AKCp", MIXED),
    "azure": ("", "abc8Q~", MIXED[:34]),
    "bedrock": ("", "ABSK", MIXED),
    "brevo": ("", "xkeysib-", HEX),
    "dynatrace": ("", "dt0c01.", f"{MIXED[:24]}.{HEX}"),
    "heroku": ("", "HRKU-", MIXED),
    "mailgun": ("", "key-", HEX[:32]),
    "meta": ("", "EAAC", MIXED),
    "new relic": ("", "NRAK-", MIXED[:27]),
    "octopus": ("", "API-", MIXED[:26].upper()),
    "openshift": ("", "sha256~", MIXED[:43]),
    "prefect": ("", "pnu_", MIXED[:36]),
    "readme": ("", "rdme_", HEX),
    "shippo": ("", "shippo_live_", HEX[:40]),
    "sonar": ("", "sqp_", HEX[:40]),
    "sourcegraph": ("", "sgp_", HEX[:40]),
    "teams webhook": ("a.webhook.office.com/webhookb2/", "", MIXED),
    "age": ("", "AGE-SECRET-KEY-1", MIXED.upper()),
    "airtable": ("", "pat", f"{MIXED[:14]}.{HEX}"),
    "anthropic": ("", "sk-ant-api03-", MIXED),
    "atlassian": ("", "ATATT3", MIXED),
    "aws": ("", "AKIA", MIXED[:16].upper()),
    "databricks": ("", "dapi", HEX[:32]),
    "digitalocean": ("", "dop_v1_", HEX),
    "discord webhook": ("discord.com/api/webhooks/1/", "", MIXED),
    "docker": ("", "dckr_pat_", MIXED),
    "doppler": ("", "dp.st.", MIXED),
    "figma": ("", "figd_", MIXED),
    "fly": ("", "fm2_", MIXED),
    "github": ("", "ghp_", MIXED[:36]),
    "gitlab": ("", "glpat-", MIXED[:20]),
    "google": ("", "AIza", MIXED[:35]),
    "grafana": ("", "glsa_", MIXED),
    "graphsvc": ("", "gsvc_", MIXED[:43]),
    "groq": ("", "gsk_", MIXED),
    "hugging face": ("", "hf_", MIXED[:34]),
    "jwt": ("", "eyJ", f"{MIXED}.eyJ{MIXED}.{MIXED}"),
    "langsmith": ("", "lsv2_pt_", HEX),
    "linear": ("", "lin_api_", MIXED),
    "mailchimp": ("", HEX[:32], "-us12"),
    "netlify": ("", "nfp_", MIXED),
    "notion": ("", "ntn_", MIXED),
    "npm": ("", "npm_", MIXED[:36]),
    "openai": ("", "sk-proj-", MIXED),
    "perplexity": ("", "pplx-", MIXED),
    "planetscale": ("", "pscale_tkn_", MIXED),
    "postgres password hash": ("", "SCRAM-SHA-256$4096:", HEX),
    "postman": ("", "PMAK-", HEX),
    "pulumi": ("", "pul-", HEX[:40]),
    "python packages": ("", "pypi-AgE", MIXED),
    "replicate": ("", "r8_", MIXED),
    "ruby gems": ("", "rubygems_", HEX[:48]),
    "sendgrid": ("", "SG.", f"{MIXED[:22]}.{MIXED[:43]}"),
    "sentry": ("", "sntrys_", MIXED),
    "shopify": ("", "shpat_", HEX[:32]),
    "slack": ("", "xoxb-", f"12-{MIXED}"),
    "slack webhook": ("hooks.slack.com/services/", "T1/B2/", MIXED),
    "square": ("", "sq0atp-", MIXED),
    "stripe": ("", "sk_live_", MIXED),
    "supabase": ("", "sbp_", HEX[:40]),
    "tailscale": ("", "tskey-auth-", MIXED),
    "telegram": ("123456789:", "AA", MIXED[:33]),
    "terraform": ("id.atlasv1.", "", MIXED),
    "twilio": ("", "SK", HEX[:32]),
    "vault": ("", "hvs.", MIXED),
    "xai": ("", "xai-", MIXED),
}
COMMANDS = [
    "DB_PASSWORD=@@ ./migrate && echo done",
    "export API_TOKEN='@@'; make",
    'deploy --password "@@" --force',
    'deploy --token "$T" --password @@',
    "deploy --client-secret=@@|tee log",
    "psql postgres://app:@@" + "@db/shop",
    "curl -H 'Authorization: Basic @@' example.com",
    'curl -H "X-Api-Key: @@9" example.com',
    "curl -H 'Cookie: @@9' example.com",
    "curl -su me:@@ example.com",
    "curl 'example.com/?access_token=@@&page=2'",
    'curl -d "{\\"password\\": \\"@@\\"}" example.com',
    "mysql -u root -p@@ shop",
    "docker login -u me -p @@",
    "echo @@ | docker login --password-stdin",
    "sqlcmd -S db -U sa -P @@",
    "openssl rsa -passin pass:@@ -in key.pem",
    "keytool -list -storepass @@",
    "psql -c \"alter user app password '@@'\"",
    "sshpass -p @@ ssh host",
    "redis-cli -h cache -a @@ ping",
    "gh secret set DEPLOY --body @@",
    "psql -c \"create user app with password '@@'\"",
    "run ${DB_PASSWORD:-@@9}",
]
TEXTS = [
    '{"password": "@@", "user": "me"}',
    "db:\n  password: @@\n",
    "user: me\npass: @@\n",
    '{"user": "me", "pass": "@@"}',
    "log in with pw=@@9 please",
    "secret: token: @@9",
    "config = {token: @@9}",
    "client_secret = '@@'",
    "my password is @@9, keep it safe",
    "Server=db;Pwd=@@;",
    "machine host login me password @@",
    "<password>@@</password>",
    'connect(uri, auth=("neo4j", "@@"))',
]
INDIRECT_ASSIGNMENTS = [
    "DB_PASSWORD_PROD=@@",
    "API_KEY_2 ?= @@",
    "PASS=$'@@'",
    "**API key:**\xa0`@@`",
    "const apiKey: string = '@@'",
    'setenv("API_KEY", "@@")',
    "password: |\n  @@",
    "client-key-data: @@",
    "- name: DB_PASSWORD\n  value: @@",
    '{"name": "API_TOKEN", "value": "@@"}',
    '<add key="ApiKey" value="@@"/>',
]
NON_SECRET_TEXTS = [
    f"git show {HEX[:40]} sha256:{HEX}",
    "id 123e4567-e89b-42d3-a456-426614174000",
    'curl -H "Authorization: Bearer $TOKEN" -u "me:${PASSWORD}" https://me:$PW@example.com',
    "TOKEN=$(gh auth token) API_KEY=${{ secrets.KEY }} PASSWORD= run ${TOKEN:?missing}",
    'grep "password=" a | grep "b"',
    "token = read_token(path); password = args[1]; call(token=token, secret=self.secret)",
    "password: string\nToken: cfg.Token,\nif token == other:",
    "--- PASS: TestToken (0.01s)\nmax_tokens=4096 PWD=/app",
    "mkdir -p a; mysql -p shop; docker run -p 80:80 -u 1:1 app",
    "docker login --password-stdin --token-file ./t; git checkout sk-fix-the-long-branch-name",
    "https://example.com:8080/a@b git@example.com:team/app.git",
    f"TOKEN_ID={HEX} SECRET_NAME=orders-db-password-2 fields = ['token', 'refresh_token_sha256']",
    "tests pass: 12\nfirst pass: parsing\npass: true\npwd: /app\nbypass: caching\npass=12 fail=0",
    "the token is expired; invalid token: signature mismatch",
]


def parse_syntax_tree(command):
    return str(tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse(command.encode()).root_node)


@pytest.mark.parametrize("vendor", VENDOR_TOKENS)
def test_vendor_token_is_redacted_without_a_name(vendor):
    public, *secret = TOKENS[vendor]
    assert redact(f"é {public}{''.join(secret)} é") == f"é {public}REDACTED é"


@pytest.mark.parametrize("template", COMMANDS + TEXTS)
def test_secret_is_redacted_by_position(template):
    assert redact(template.replace("@@", WORD, 1)) == template.replace("@@9", "@@").replace("@@", "REDACTED", 1)


@pytest.mark.parametrize("template", COMMANDS)
def test_a_redacted_command_parses_as_before(template):
    command = template.replace("@@", WORD, 1)
    assert parse_syntax_tree(redact(command)) == parse_syntax_tree(command)


@pytest.mark.parametrize("template", INDIRECT_ASSIGNMENTS)
def test_random_value_near_a_sensitive_name_is_redacted(template):
    assert redact(template.replace("@@", MIXED[:20])) == template.replace("@@", "REDACTED")


def test_a_database_password_may_hold_a_slash():
    assert redact(f"postgres://app:a/{WORD}" + "@db/shop") == "postgres://app:REDACTED" + "@db/shop"


def test_every_cookie_of_a_header_is_redacted():
    assert redact(f"curl -H 'Cookie: a={WORD}; b={WORD}' host") == "curl -H 'Cookie: REDACTED' host"


@pytest.mark.parametrize("text", NON_SECRET_TEXTS)
def test_hashes_references_and_code_are_unchanged(text):
    assert redact(text) == text


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\\n", "\n+", "\n  12\t"])
@pytest.mark.parametrize("part", [slice(None), slice(3), slice(1, None)], ids=["whole", "head", "tail"])
def test_partial_private_key_is_redacted(line_break, part):
    kind = "RSA PRIVATE " + "KEY-----"
    redacted = redact(line_break.join([f"-----BEGIN {kind}", MIXED, MIXED, "Zm9v==", f"-----END {kind}"][part]))
    assert MIXED[:10] not in redacted
    assert "Zm9v" not in redacted


FRAGMENTS = [
    "password",
    "TOKEN",
    "--token",
    "=",
    ": ",
    " ",
    "\n",
    '"',
    "'",
    "\\",
    ",",
    "}",
    "$",
    "é",
    "à",
    "\ud83d",
    "://",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*FRAGMENTS, "@", "REDACTED", "ghp_", WORD, MIXED[:24]]), max_size=12).map("".join))
def test_redaction_is_idempotent(text):
    redacted = redact(f"ghp_{MIXED[:36]} {text}")
    assert redacted.startswith("REDACTED ")
    assert redact(redacted) == redacted
