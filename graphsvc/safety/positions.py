"""Positions in commands, URLs, headers and files that hold a secret, in RE2 syntax. The last group is the secret."""

import re
from typing import Any

from graphsvc.safety.assignments import extend_unquoted_value
from graphsvc.safety.names import classify_name
from graphsvc.safety.patterns import CUT, UNQUOTED_VALUE, VALUE, Span, get_value_span
from graphsvc.safety.secret_detection import is_placeholder

_ARGUMENTS = rf"{CUT}(?:[ \t](?:[^\n;&|]|\\\n)*?)?\s"
_WORD = r"""(?:[^\s"';&|<>-][^\s;&|<>]*|"[^"\n]*"|'[^'\n]*')"""
_OPTIONS = r"(?: +--?[\w=-]+)*"

_SECRET_OPTIONS = {
    r"(?:mysql|mariadb)[\w-]*": "-p",
    r"(?:login|mongo(?:sh|dump|restore|export|import)?|cypher-shell|cqlsh|cf auth|useradd|twine upload)": "-p +",
    r"(?:sqlcmd|bcp|mosquitto_[ps]ub|ipmitool|zip|unzip)": "-P *",
    r"(?:7za?|unrar|rar)": "-p",
    r"(?:redis|valkey)-cli": "(?:-a|(?i:auth|requirepass)) +",
    r"(?:ldap[a-z]+|security add-\w+-password)": "-w +",
    r"security (?:unlock|create)-keychain": "-p +",
    r"snmp(?:walk|get|set|bulkwalk)": "-[cAX] +",
    r"ssh-keygen": "-[NP] +",
    r"openssl": "-[kK] +",
    r"nuget push": "-k +",
    r"(?:doctl auth init|snyk auth|codecov)": "-t +",
    r"(?:gh|glab) secret set": "(?:-b *|--body[ =])",
    r"(?:ssm put-parameter|keyvault secret set|secrets? (?:set|create|put|add))": "--value[ =]",
    r"secretsmanager": "--secret-(?:string|binary)[ =]",
}
"""By command, the options whose value is a secret although their name does not say so."""

_SECRET_READER = (
    r"(?:sudo +-\w*S|[^\n;&|]*(?:--(?:password-stdin|passphrase-fd|with-token|with-api-key|[\w-]*token-stdin)"
    r"|\b(?:log-?in|signin|passwd|smbpasswd|kinit|cryptsetup|htpasswd"
    r"|secrets? (?:set|put|create|add|versions add)"
    r"|create secret|secret-tool store|keyring set"
    r"|pass insert|env add|kv put|ansible-vault encrypt_string|kubeseal)(?:\s|$)))"
)
_PRINT = r"""\b(?:echo|printf|yes)(?: +-[neE]+)?(?: +["']?%s(?:\\n)?["']?)? +"""

POSITIONS = (
    *(rf"(?:^|[^\w=.:-]){CUT}{command}{_ARGUMENTS}{option}{VALUE}" for command, option in _SECRET_OPTIONS.items()),
    # URLs and connection strings
    r"""://[^\s/:@"'`]*:([^\s/"'`<>|]+)@[\w\[$]""",
    r"""\b(?:postgres|mysql|mariadb|mssql|mongodb|redis|amqp)[\w+]*://[^\s/:@"'`]*:([^\s@"'`<>|]+)@[\w\[$]""",
    r"\bhttps?://([\w-]{20,}|[A-Za-z]*\d+[A-Za-z]+\d\w{4,})(?::|:x-oauth-basic)?@",
    rf"""\w:([^\s:"'`]+){CUT}@(?:tcp|unix)\({CUT}""",
    r"""(?:\b(?:sqlplus|expdp|impdp|sqlldr|rman)(?: +-\w+)* +["']?|jdbc:oracle:\w+:)\w+/([^\s@"']+)""",
    r"(?i)[?&](?:sig|signature|x-amz-signature|x-goog-signature|key|code)=([\w%+/=-]{20,})",
    r"""(?i); ?(?:password|pwd)=(\{[^}\n]+\}|[^\s;"'][^;"'\n]*);""",
    rf"(?m)^[\w.*-]+{CUT}:(?:[1-9]\d{{3,4}}|\*):[A-Za-z*]{CUT}[\w*-]*:[\w*.@-]+:(\S+)\r?$",
    # Headers
    r"""(?i)\bauthorization\\?["']?\]? ?[:=,] *\\?["']?(?:bearer|basic|token|bot|api-?key|key|ntlm|negotiate|ssws"""
    r"""|oauth|jwt|splunk|dpop|geniekey|sharedkey|[a-z]+-[a-z-]*(?:key|token)) +([\w.~+/=:-]+)""",
    rf"""(?i)\bauthorization:{CUT} *[\w-]+ +(?:[^\n]*\b(?:response|signature)=\\?"?)?"""
    rf"""([\w.~+/:-]*\d[\w.~+/=:!#%*@-]{{4,}})""",
    r"\b[Bb]earer +([\w.~+/=-]*\d[\w.~+/=-]{12,}|[\w.~+/=-]{12,}\d[\w.~+/=-]*)",
    r"""(?i)(?:\bcookie: *|(?:--cookie[ =]|\s-b )["'])([\w.-]+=[\w%+/=.:-]+(?:; ?[\w.-]+=[\w%+/=.:-]+)*)""",
    # A user name and a password in one argument
    rf"""(?:^|[^\w=.:-]){CUT}(?:curl|https?|xh|etcdctl)[ \t]{CUT}(?:(?:[^\n;&|]|\\\n)*?\s)?"""
    r"""(?:-[a-zA-Z]*[uU] ?|-a |--(?:proxy-)?user[ =]|--auth[ =])"""
    rf"""(?:"[^\s:"]*:([^"\n]+)"|'[^\s:']*:([^'\n]+)'|[^\s:"']*:({UNQUOTED_VALUE}))""",
    rf"""\b(?:smbclient|rpcclient|lftp){_ARGUMENTS}-[uU] ?["']?[\w.\\/-]+[%,]({UNQUOTED_VALUE})""",
    rf"""(?:\bauth ?= ?|Auth|Authentication|Credentials?|auth\.basic|\blogin|\bauthenticate|getConnection)\({CUT}"""
    r"""(?:(?:["'][^"'\n]*["']|[\w.]+), *){1,2}["']([^"'\n]+)["']\)""",
    rf"""\bcurl{_ARGUMENTS}-u ?["']?([^\s:"']{{8,}}):["']?(?:\s|$)""",
    # Operands
    rf"\s-pass(?:in|out|word)? +pass:({UNQUOTED_VALUE})",
    rf"\bhtpasswd +-\w*b\w*{_OPTIONS} +{_WORD} +{_WORD} +{VALUE}",
    rf"\bhtpasswd +-\w*(?:nB?b|bB?n)\w* +{_WORD} +{VALUE}",
    rf"\bsshpass +-p *{VALUE}",
    rf"\b(?:vault (?:login|operator unseal)|cargo login|snyk auth|ngrok (?:config add-)?authtoken){_OPTIONS}"
    rf" +([\w.+/][\w.+/-]{{7,}}=*)(?:[\s;]|$)",
    rf"\b(?:rabbitmqctl (?:add_user|change_password)|wpa_passphrase|cf auth|net user"
    r"|config (?:set --secret|http-basic\S+))"
    rf" +{_WORD} +{VALUE}",
    rf"\bconfig set{CUT} +{_WORD} +{VALUE} *--secret\b",
    rf"\bconfig set{CUT} +{_WORD} +--secret +{VALUE}",
    rf"\b(?:user-secrets|doppler secrets) set +[\w:\"'-]+ +{VALUE}",
    rf"\bmc (?:alias set|config host add) +{_WORD} +{_WORD} +{_WORD} +{VALUE}",
    rf"\b(?:mysqladmin|wifi connect){_ARGUMENTS}password +{VALUE}",
    rf"\b(?:set-initial-password|reset-admin-password) +{VALUE}",
    rf"\b(?:ConvertTo-SecureString(?: +-String)?|ansible-vault encrypt_string|openssl passwd{_OPTIONS}) +{VALUE}",
    rf"\b(?:kv put|etcdctl put) +[\w/.-]*(?:password|secret|token) +{VALUE}",
    # Standard input
    rf"""{_PRINT}["']?[\w.-]+:([^\n"'|]*[^\s"'|])["']? *\| *(?:sudo +)?{CUT}chpasswd{CUT}""",
    rf"{_PRINT}{CUT}{VALUE} *\|\s*(?:base64[^\n;&|]*\|\s*)?{_SECRET_READER}",
    rf"{_SECRET_READER}[^\n;&|<]*{CUT}<<<{CUT} *{VALUE}",
    rf"""{_SECRET_READER}[^\n;&|<]*{CUT}<<{CUT}-? *["']?\w+["']?\n([^\n]+)\n[A-Z]+(?:\n|$)""",
    rf"""{_PRINT}{CUT}{VALUE} *> *[\w./~$-]*(?:password|passwd|secret|token|[_.-]pass|\.key)(?:\.txt)?(?:\s|$)""",
    # Configuration files and SQL
    rf"\b(?:r[ow]community6?|snmp-server community) +{VALUE}",
    r"(?i)\b(?:identified (?:with \w+ )?by|(?:with|encrypted|login|set|(?:user|role) \S+) password(?: ?=)?)"
    r" +'([^'\n]+)'",
    r"""(?:stringData\\?": ?\{\\?"[\w.-]+\\?": ?\\?"|"""
    r""""sensitive": ?true,\s*"type": ?"string",\s*"value": ?")([^"\\\n]+)""",
    r"""(?i)\bidentified by \\?"?([\w#$]*\d[\w#$]*)\\?"?;""",
    rf"\b(?:machine\s+\S+|default)\s+login\s+\S+\s+password\s+({UNQUOTED_VALUE})",
)

SECRET_STORE_COMMAND = (
    r"\b(?:create secret generic|secrets(?: set|:set)|vault (?:kv (?:put|patch)|write secret/\S+)) (?:[^\n;&|]|\\\n)+"
)
KUBERNETES_DATA = rf"(?m)^ *(?:data|stringData):\r?\n{CUT}((?: +[\w.-]+: [^\n]*\n?)+)"

_PAIR = re.compile(rb"""(?:\s|--from-literal[= ])["']?\w[\w.-]*=(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'@][^\s"']*))""")
_ENTRY = re.compile(rb"""(?m)^( +)[\w.-]+: +["']?([^\r\n"']+)""")
_PORT_MAPPING = re.compile(r"(?:[\d.]+:)?\d+:\d+(?:/\w+)?")
_CONTAINER_OPTION = re.compile(rb"(?:--name|--network|--host|-h|--service) +$")
_PARAMETER_NAME = re.compile(rb"--name[ =]+[\"']?([\w./-]+)")
_MAX_TRAILING_OPTIONS_BYTES = 1000


def locate_positional_value(match: Any) -> list[Span]:
    data, (start, end) = match.string, get_value_span(match)
    value = data[start:end].decode(errors="replace")
    is_container_name = _CONTAINER_OPTION.search(data[max(match.start(0) - 20, 0) : match.start(0) + 1])
    if is_placeholder(value) or _PORT_MAPPING.fullmatch(value) or is_container_name:
        return []
    if b"put-parameter" in match[0]:
        command = data[match.start(0) : end + _MAX_TRAILING_OPTIONS_BYTES]
        name = _PARAMETER_NAME.search(command)
        if name and b"SecureString" not in command and not classify_name(name[1].decode()):
            return []
    is_unquoted = end == match.end(0) and data[start - 1 : start] not in b"\"'"
    return [(start, extend_unquoted_value(data, end) if is_unquoted else end)]


def locate_stored_pairs(match: Any) -> list[Span]:
    """The value of every `name=value` argument of a command that stores secrets."""
    pairs = _PAIR.finditer(match.string, *match.span(0))
    return [get_value_span(pair) for pair in pairs if not is_placeholder(pair[pair.lastindex or 0].decode())]


def locate_kubernetes_data(match: Any) -> list[Span]:
    if b"kind: Secret" not in match.string:
        return []
    entries = _ENTRY.finditer(match.string, *match.span(1))
    return [entry.span(2) for entry in entries if not is_placeholder(entry[2].decode())]
