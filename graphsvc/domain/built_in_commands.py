"""The slash commands that ship with Claude Code, Codex, Gemini CLI and OpenCode."""

_LOCAL_NAMES = """about add-dir agents approvals auth bashes bug cd chat clear color compact compress config context
copy cost diff doctor editor effort exit export extensions fast feedback fork help hooks ide keybindings login logout
mcp memory model models new output-style permissions plan plugin plugins privacy-settings quit release-notes
reload-plugins remote-control rename reset resume rewind sandbox settings skills stats status tasks terminal-setup theme
todos tools undo upgrade usage vim voice"""

LOCAL_COMMANDS = frozenset(_LOCAL_NAMES.split())
"""The client answers these without the model. A user's command of the same name gets a response from the model."""

PROMPT_COMMANDS = frozenset(
    {"batch", "btw", "goal", "init", "insights", "loop", "pr-comments", "security-review", "simplify", "statusline"}
)
"""These expand into a prompt that the client's maker wrote."""
