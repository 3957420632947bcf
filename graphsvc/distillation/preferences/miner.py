"""Keeps one `Message` node for each message that a PREFERENCES job can offer."""

from collections.abc import Sequence

from graphsvc.distillation.preferences.messages import extract_messages
from graphsvc.distillation.preferences.repository import MESSAGE_ROWS, build_message_row
from graphsvc.mining.context import MiningContext
from graphsvc.mining.miner import Miner, SessionChange


class MessageMiner(Miner[None]):
    name = "messages"

    def apply_sessions(self, changes: Sequence[SessionChange[None]], context: MiningContext) -> None:
        rows = [
            build_message_row(message) for change in changes for message in extract_messages(change.session.episodes)
        ]
        context.replace_rows(MESSAGE_ROWS, [change.session.header.id for change in changes], rows)
