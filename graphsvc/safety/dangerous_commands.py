"""Detects shell commands that graphsvc must never suggest, even if they succeeded."""

import re

_BYPASS = re.compile(
    r"(?<![\w-])--(?:force[\w-]*|no-verify|admin|insecure|no-gpg-sign|no-check[\w-]*|skip-[\w-]+|ignore-[\w-]+|unsafe[\w-]*"
    r"|dangerously[\w-]*|break-system-packages|legacy-peer-deps|auto-approve|privileged|no-sandbox|hard|allow-dirty)(?![\w-])"
    r"|\b(?:push|checkout|clean|add|tag|branch|worktree|switch|rm)\b[^|;&]* -[a-z]*[fD][a-z]*\b|\bpush\b[^|;&]* \+\w"
    r"|\bcommit\b[^|;&\"']* -[a-z]*n\b|\bcurl\b[^|;&]* -[a-zA-Z]*k|\b(?:sudo|doas)\b| -auto-approve\b"
    r"|\b(?:SKIP\w*|HUSKY|\w*NO_VERIFY|\w*TLS_REJECT\w*)=|(?i:hooksPath|gpgsign|sslVerify|StrictHostKeyChecking)="
)
_DESTRUCTIVE = re.compile(
    r"\brm +-\w*[rR]|\| *(?:ba|z)?sh\b|\bchmod +(?:-R +)?[0-7]?777|\bmkfs|\bdd +.*of=|\bdrop(?:db|user)\b"
    r"|(?<![./])\beval\b(?![./-]\w)|\bfind\b.* -delete\b"
    r"|(?:^|&& )git stash(?! (?:list|show|pop|apply))"
    r"|^[^'\"]* (?:drop|delete|destroy|prune|purge|clean|reset|uninstall)\b(?![\w./-])"
    r"|(?i:\b(?:drop|truncate) +(?:table|database|schema)\b)"
)
_EXECUTES_ARGUMENTS = re.compile(
    r"(?:^|[ /])(?:ssh|psql|mysql|sqlite3|redis-cli|mongosh|cypher-shell|awk|xargs|osascript|sed|su|source"
    r"|(?:ba|z)?sh -c)\b"
    r"|\b(?:docker|podman|kubectl|compose) (?:exec|run)\b| --(?:eval|exec|command|upload-pack)\b"
    r"|\b(?:python3?|node|ruby|perl) -[ce]\b|\b(?:BASH_ENV|LD_PRELOAD|NODE_OPTIONS|PATH|\w*(?:_COMMAND|EDITOR|PAGER))=<"
)


def is_unsafe(command: str) -> bool:
    """Whether `command` bypasses a safeguard, destroys data, or executes text as code."""
    return bool(_BYPASS.search(command) or _DESTRUCTIVE.search(command))


def can_execute_arguments(command: str) -> bool:
    """Whether `command` may execute an argument as code, as `ssh`, `psql` and `sh -c` do."""
    return bool(_EXECUTES_ARGUMENTS.search(command))
