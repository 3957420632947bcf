"""Tests loading the sentence embedding model, and clustering with its codes."""

import pytest

from graphsvc.config.settings import Settings
from graphsvc.domain.errors import InvalidInputError, UnavailableError
from graphsvc.llm.embeddings import SentenceModel
from graphsvc.pipeline.embeddings import add_embeddings
from tests.support.sessions import make_session, make_tool_call, make_turn

REQUESTS = ["Postpone the team meeting", "Delay the team meeting", "Cancel the team meeting"]


def test_source_that_is_not_a_directory_is_refused(tmp_path):
    with pytest.raises(InvalidInputError, match="neither"):
        SentenceModel("off", tmp_path)


def test_directory_without_a_model_gives_a_clear_error(tmp_path):
    pytest.importorskip("onnxruntime", reason="needs the embeddings extra")
    with pytest.raises(UnavailableError, match="could not be loaded"):
        SentenceModel(str(tmp_path), tmp_path).compute_codes(["hello"])


def test_paraphrases_are_clustered_once_embedded(tenant, database):
    pytest.importorskip("onnxruntime", reason="needs the embeddings extra")
    tenant.ingest_and_consolidate(
        *(
            make_session(f"s{number}", make_turn(request, make_tool_call("run")))
            for number, request in enumerate(REQUESTS)
        )
    )
    assert tenant.get_counts()["clusters"] == 0
    add_embeddings(database, tenant.name, SentenceModel("on", Settings.from_environment().cache))
    tenant.query("mutation { consolidate }")
    edges = tenant.query("{ recurrenceMap { edges { node { sessionIds } } } }")["recurrenceMap"]["edges"]
    assert edges == [{"node": {"sessionIds": ["s0", "s1"]}}]
