"""Computes the embeddings of new sessions' requests, when a sentence model is configured."""

from itertools import batched

from graphsvc.llm.embeddings import SentenceModel
from graphsvc.mining.episode_repository import EpisodeRepository
from graphsvc.pipeline.statement_types import STATEMENT_DECODER
from graphsvc.recurrence.episode_features import get_masked_request
from graphsvc.recurrence.models import RequestEmbedding
from graphsvc.storage.database import Database
from graphsvc.storage.fact_repository import FactRepository
from graphsvc.storage.tenant_repository import TenantRepository

SESSIONS_PER_BATCH = 100


def add_embeddings(database: Database, tenant: str, model: SentenceModel) -> None:
    """Store a code for each request that has none, in the sessions that changed since the last call.

    The next consolidation uses the codes."""
    facts, tenants = FactRepository(database, tenant), TenantRepository(database, tenant)
    state = tenants.get_state()
    for session_ids in batched(facts.list_session_ids_after(state.embedded_revision), SESSIONS_PER_BATCH, strict=False):
        sessions = EpisodeRepository(database, tenant).load_session_episodes(session_ids)
        requests = (get_masked_request(episode) for episodes in sessions.values() for episode in episodes)
        texts = {request_id: text for text, request_id in requests if text}
        for stored in facts.get_statements((RequestEmbedding(key, ()).id for key in texts), STATEMENT_DECODER):
            if isinstance(stored, RequestEmbedding):
                del texts[stored.wording_id]
        if texts:
            facts.save_statements(*map(RequestEmbedding, texts, model.compute_codes(list(texts.values())), strict=True))
    tenants.set_embedded_revision(state.derived_revision)
