"""The `extract` mutation, which stores the memory envelopes in an LLM reply."""

from typing import Annotated

import strawberry
from msgspec.structs import asdict

from graphsvc.api.context import Info, run_in_thread
from graphsvc.api.fields import describe_argument, describe_field, describe_resolver
from graphsvc.pipeline.extracted_operations import Source
from graphsvc.pipeline.extraction import EnvelopeStore
from graphsvc.prompting.envelopes import without_envelopes
from graphsvc.prompting.type_payload import Adapter

strawberry.enum(Adapter, name="EnvelopeAdapter", description="Reads operations that are not in the native form.")


@strawberry.type(description="What came of one envelope.")
class EnvelopeReport:
    stored: int = describe_field("The operations that were accepted.")
    refusal: str | None = describe_field("Why none of the envelope itself was stored.")
    by_model: bool = describe_field("Whether the extraction model's operations were accepted in its place.")
    failure: str | None = describe_field("Why the extraction model was of no help.")


@strawberry.type(description="A model's reply, after extraction.")
class ExtractedReply:
    text: str = describe_field("The reply without its envelopes.")
    envelopes: list[EnvelopeReport] = describe_field("In the order in which they came.")


@strawberry.type
class ExtractionMutations:
    @describe_resolver("Stores all or none of each envelope in a model's reply. A dependency in one needs a reviewer.")
    async def extract(
        self,
        info: Info,
        reply: Annotated[str, describe_argument("What the model answered.")],
        envelopes: Annotated[
            list[str] | None, describe_argument("Their bodies, if they are already out of the reply.")
        ] = None,
        adapter: Annotated[Adapter | None, describe_argument("Without one, only native operations are read.")] = None,
        project: Annotated[str | None, describe_argument("The project that all of it belongs to.")] = None,
        session_id: Annotated[str | None, describe_argument("What a session repeats counts once.")] = None,
        origin: Annotated[str | None, describe_argument("Where the reply came from, such as an agent's name.")] = None,
        classification: Annotated[str | None, describe_argument("A label for the data, stored as given.")] = None,
    ) -> ExtractedReply:
        caller = info.context.caller
        source = Source(caller.format_actor(None), project, session_id, origin, classification)
        store = EnvelopeStore(info.context.tenant, caller, source, adapter)
        text, bodies = await run_in_thread(without_envelopes, reply) if envelopes is None else (reply, envelopes)
        reports = await run_in_thread(store.extract, text, bodies)
        return ExtractedReply(text=text, envelopes=[EnvelopeReport(**asdict(report)) for report in reports])
