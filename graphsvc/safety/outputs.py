"""Redacts the output of commands that print a bare secret, such as `printenv DB_PASSWORD` or `op read`."""

import re

import re2

from graphsvc.safety.names import Sensitivity, classify_name
from graphsvc.safety.randomness import contains_random_value
from graphsvc.safety.redaction import REDACTION_MARKER
from graphsvc.safety.secret_detection import is_placeholder, is_secret_like

_SAME_COMMAND = r"[^\n;&|]*"
_SECRET_COMMANDS = (
    r"secretsmanager (?:batch-)?get-(?:secret-value|random-password)|get-login-password|kms decrypt",
    rf"ssm get-parameter{_SAME_COMMAND}--with-decryption",
    r"secrets versions access|print-(?:access|identity)-token|get-access-token|keyvault secret show|account keys list",
    r"vault (?:kv get|read|print token|token create)|op (?:read|item get)|bw (?:get|unlock)|lpass show",
    r"(?:go)?pass (?:show|[\w.-]+/)|secret-tool lookup|keyring get|security find-\w+-password",
    r"(?:doppler|infisical) secrets|sops (?:-d|--decrypt|decrypt)|ansible-vault view|credentials:show|--show-secrets",
    r"auth[ :]token|whoami (?:-t|--show-token)|create token|git credential fill",
    rf"(?:kubectl|oc) {_SAME_COMMAND}(?:get secrets?\b{_SAME_COMMAND}(?:-o|--output|--template)|view-secret)",
    r"\w*(?:get|read|access)_?[sS]ecret(?:_value|_version)?$",
    r"(?:initial|show|get|print|generate)-(?:admin-)?password",
    r"openssl rand|pwgen|wg genkey|secrets\.token_\w+",
)
_NAMED_COMMANDS = (
    r"printenv|echo|printf|cat|jq|yq|(?:terraform|tofu|terragrunt|stack)(?: -\S+)? output|config(?:ure)?[ :]get"
    r"|python3? -c|node -[ep]|git config|ssm get-parameter|grep"
)
_SECRET_COMMAND = re2.compile(rf"(?:^|\W)(?:{'|'.join(_SECRET_COMMANDS)})".encode())
_NAMED_COMMAND = re.compile(rf"\b({_NAMED_COMMANDS}) ({_SAME_COMMAND})")
_PREFILTER = re2.Set.SearchSet()
_PREFILTER.Add(_SECRET_COMMAND.pattern)
_PREFILTER.Add(rf"\b(?:{_NAMED_COMMANDS}) [^\n&|]*(?i:pass|pw|secret|token|key|cred|salt|_pat\b)".encode())
# These print one value, which is a secret if it looks like one.
_UNNAMED_VALUE_INDEX = _PREFILTER.Add(rb"\bbase64 (?:-[dD]|--decode)|(?:terraform|tofu) output -raw|^pass \w")
_PREFILTER.Compile()
_MESSAGE = re.compile(r"""(?s)<<-? *['"]?(\w+).*?(?:\n\1\b|$)|(?: -m| --body| --title| body)[ =](?:"[^"]*"|'[^']*')""")
_CAPTURED = re.compile(r"(?:(?<!echo )(?<!echo \")\$\([^()]*\))")
_FILTER = re.compile(
    r"\| *(?:base64|jq|yq|cut|tr|head|tail|awk|sed|grep|xargs)\b|2>&1|2> ?/dev/null|^cd \S+ &&|; *echo$"
)
_OPERATOR = re.compile(r"[;&|>\n]")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_KEY_NAME = re.compile(r"(?:^KEY|(?i:[_-]key(?:_base)?))$")
_ERROR = re.compile(r"(?i)\b(?:error|denied|not|no|cannot|failed|invalid|unable|usage|warning|exit code)\b")
_VALUE_FIELD = re.compile(r"""(?i)("(?:SecretString|SecretBinary|Plaintext|value)": *")(?:[^"\\\n]|\\.)+""")
_TOKEN = re.compile(r"""[^\s"'`,\\]+""")
_ASSIGNMENT_PREFIX = re.compile(r"[A-Za-z_][\w.-]*=(?=[^=])")


def redact_printed_secrets(command: str, output: str) -> str:
    """Return `output` with its values redacted if `command` prints a secret, or else unchanged."""
    matched_indexes = _PREFILTER.Match(command.encode(errors="replace"))
    if not matched_indexes:
        return output
    if not _is_secret_printed(command):
        is_unnamed_value = _UNNAMED_VALUE_INDEX in matched_indexes and len(output.split()) == 1
        return REDACTION_MARKER if is_unnamed_value and _is_password_like(output.strip()) else output
    is_only_command = not _OPERATOR.search(_FILTER.sub("", _QUOTED.sub("", command.strip())))
    lines = _VALUE_FIELD.sub(rf"\1{REDACTION_MARKER}", output).split("\n")
    if is_only_command:
        is_single_line = sum(bool(line.strip()) for line in lines) == 1
        lines = [REDACTION_MARKER if _is_bare_value(line.strip(), is_single_line) else line for line in lines]
    return _TOKEN.sub(_redact_token, "\n".join(lines))


def _is_secret_printed(command: str) -> bool:
    """Whether `command` prints a secret. Commit messages, here-documents and captured `$(...)` output are ignored."""
    visible = _CAPTURED.sub("", _MESSAGE.sub("", command))
    if _SECRET_COMMAND.search(visible.encode(errors="replace")):
        return True
    return any(_has_secret_argument(match[1], match[2], visible) for match in _NAMED_COMMAND.finditer(visible))


def _has_secret_argument(program: str, arguments: str, command: str) -> bool:
    """Whether `arguments` name a secret variable, file or field for `program` to print."""
    if program in ("echo", "printf"):
        names = re.findall(r"\$\{?(?:env:)?(\w+)(?![\w:]*\+)", arguments)
    elif program.startswith(("python", "node")):
        names = re.findall(r"""(?:print|log)\((?:os|process)\.(?:get)?env\w*(?:\.get)?[.\[("']+(\w+)""", command)
    elif program == "cat":
        paths = [] if re.search("[<>]", arguments.replace("2>", "")) else arguments.split()
        names = [
            "secret"
            if re.search(r"(?:^|/)\.?secrets/[\w-]+(?:\.txt)?$|\.key$", path)
            else path.rpartition("/")[2].removesuffix(".txt")
            for path in paths
        ]
    elif program == "grep" and not re.search(r"\| *(?:cut|awk|sed)\b", command):
        names = []
    else:
        names = re.findall(r"[\w.-]+", arguments)
    return any(
        classify_name(name) >= Sensitivity.TOKEN or (classify_name(name) and _KEY_NAME.search(name)) for name in names
    )


def _is_password_like(value: str) -> bool:
    return is_secret_like(value) and not re.fullmatch(r"[a-z]+-[0-9a-f]+", value)


def _is_bare_value(line: str, is_single_line: bool) -> bool:
    if is_placeholder(line) or line.endswith((":", ",")) or _ASSIGNMENT_PREFIX.match(line):
        return False
    return " " not in line or (is_single_line and not _ERROR.search(line))


def _redact_token(match: re.Match[str]) -> str:
    prefix = _ASSIGNMENT_PREFIX.match(match[0])
    name = prefix[0] if prefix else ""
    value = match[0].removeprefix(name)
    is_secret = is_secret_like(value) and not value.endswith(":") and (contains_random_value(value) or "/" not in value)
    return name + REDACTION_MARKER if is_secret else match[0]
