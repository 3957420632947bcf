"""Every node and relationship of the graph. A test checks the queries in `cypher/` against these declarations."""

from neomodel import (
    ArrayProperty,
    BooleanProperty,
    FloatProperty,
    IntegerProperty,
    RelationshipTo,
    StringProperty,
    StructuredNode,
    StructuredRel,
)
from neomodel import DateTimeNeo4jFormatProperty as TimeProperty


class RecursIn(StructuredRel):
    sessions = IntegerProperty()


class Touches(StructuredRel):
    mode = StringProperty()


class DependsOn(StructuredRel):
    provenance = StringProperty()
    evidence = StringProperty()


class Mentions(StructuredRel):
    provenance = StringProperty()
    count = IntegerProperty()
    source_episodic_ids = ArrayProperty(StringProperty())


class SeenIn(StructuredRel):
    command = StringProperty()
    error = StringProperty()
    fix = StringProperty()
    at = TimeProperty()


class GraphFormat(StructuredNode):
    name = StringProperty()
    version = IntegerProperty()


class Owned(StructuredNode):
    __abstract_node__ = True
    tenant = StringProperty(required=True)
    name = StringProperty(required=True)


class Identified(Owned):
    __abstract_node__ = True
    # neomodel reserves the attribute `id`.
    identifier = StringProperty(db_property="id", required=True)


class Digested(Identified):
    __abstract_node__ = True
    digest = StringProperty()


class Tenant(Owned):
    revision = IntegerProperty()
    index_version = IntegerProperty()
    unswept = ArrayProperty(StringProperty())
    unswept_statements = ArrayProperty(StringProperty())
    forget_revision = IntegerProperty()
    forget_request = StringProperty()
    reset_revision = IntegerProperty()
    redaction_version = IntegerProperty()
    redaction_checkpoint = StringProperty()
    derived_revision = IntegerProperty()
    derived_by = StringProperty()
    state_version = StringProperty()
    cleared_revision = IntegerProperty()
    is_rebuilding = BooleanProperty()
    has_deferred_keys = BooleanProperty()
    lease_count = IntegerProperty()
    embedded_revision = IntegerProperty()
    derivations = IntegerProperty()
    change_count = IntegerProperty()
    radii_digest = StringProperty()
    lease_holder = StringProperty()
    lease_until = TimeProperty()


class Token(Owned):
    hash = StringProperty(required=True)
    role = StringProperty(required=True)
    created_at = TimeProperty()
    label = StringProperty()
    revoked_at = TimeProperty()
    opens = RelationshipTo(Tenant, "OPENS")


class LogFile(Identified):
    stamp = StringProperty()
    session_ids = ArrayProperty(StringProperty())


class Statement(Identified):
    type = StringProperty()
    content = StringProperty()
    subject = StringProperty()
    revision = IntegerProperty()
    at = TimeProperty()


class Tombstone(Identified):
    """Its id is the hash of something that was forgotten."""


class Project(Digested):
    sessions = IntegerProperty()
    aliases = ArrayProperty(StringProperty())
    former_names = ArrayProperty(StringProperty())
    checkouts = ArrayProperty(StringProperty())
    remotes = ArrayProperty(StringProperty())
    roots = ArrayProperty(StringProperty())
    last_seen = TimeProperty()


class Session(Identified):
    revision = IntegerProperty()
    agent = StringProperty()
    parent_id = StringProperty()
    root_id = StringProperty()
    native_ids = BooleanProperty()
    project = StringProperty()
    remote = StringProperty()
    repository = StringProperty()
    checkout = StringProperty()
    cwd = StringProperty()
    branch = StringProperty()
    author = StringProperty()
    machine = StringProperty()
    model = StringProperty()
    started_at = TimeProperty()
    success = BooleanProperty()
    advised = BooleanProperty()
    sent_by_agent = BooleanProperty()
    prefix_ids = ArrayProperty(StringProperty())
    tokens = IntegerProperty()
    in_project = RelationshipTo(Project, "IN_PROJECT")
    branched_from = RelationshipTo(f"{__name__}.Session", "BRANCHED_FROM")


class Entity(Digested):
    __optional_labels__ = (
        "Service",
        "Host",
        "Database",
        "Package",
        "Tool",
        "File",
        "Target",
        "Resource",
        "Person",
        "Other",
    )
    caption = StringProperty()
    key = StringProperty()
    kind = StringProperty()
    folded_name = StringProperty()
    project = StringProperty()
    episodes = IntegerProperty()
    qualifier = StringProperty()
    aliases = ArrayProperty(StringProperty())
    has_aliases = BooleanProperty()
    dependents = IntegerProperty()
    affected_dependents = IntegerProperty()
    nearest_dependents = ArrayProperty(StringProperty())
    inferred_dependents = ArrayProperty(StringProperty())
    server_keys = ArrayProperty(StringProperty())
    source_file = StringProperty()
    source_directory = StringProperty()
    is_routinely_changed = BooleanProperty()
    orchestrator = StringProperty()
    container_keys = ArrayProperty(StringProperty())
    links_digest = StringProperty()
    mentions = RelationshipTo(f"{__name__}.Entity", "MENTIONS", model=Mentions)
    depends_on = RelationshipTo(f"{__name__}.Entity", "DEPENDS_ON", model=DependsOn)


class Episode(Digested):
    caption = StringProperty()
    request = StringProperty()
    verdict = StringProperty()
    actions = ArrayProperty(StringProperty())
    failed_actions = ArrayProperty(StringProperty())
    read_paths = ArrayProperty(StringProperty())
    request_terms = StringProperty()
    error_terms = StringProperty()
    work_terms = StringProperty()
    tokens = IntegerProperty()
    started_at = TimeProperty()
    in_session = RelationshipTo(Session, "IN_SESSION")
    refers_to = RelationshipTo(Entity, "REFERS_TO")


class Turn(Digested):
    session = StringProperty()
    log_id = StringProperty()
    position = IntegerProperty()
    prompt = StringProperty()
    speaker = StringProperty()
    calls = StringProperty()
    instructions = StringProperty()
    requests = StringProperty()
    reply = StringProperty()
    skills = ArrayProperty(StringProperty())
    interrupted = BooleanProperty()
    tokens = IntegerProperty()
    started_at = TimeProperty()
    ended_at = TimeProperty()
    origin = StringProperty()
    progress = IntegerProperty()
    part_of = RelationshipTo(Episode, "PART_OF")


class Bucket(Identified):
    """Part of a table of counts or summaries. `data` is binary, for which neomodel has no property class."""

    data = StringProperty()
    is_persistent = BooleanProperty()
    key = StringProperty()
    terms = StringProperty()


class SessionAnalysis(Identified):
    """What relates a session to others. It has the session's id."""

    revision = IntegerProperty()
    version = StringProperty()
    root_id = StringProperty()
    location_id = StringProperty()
    unread_since = FloatProperty()
    lineage_terms = StringProperty()
    episode_ids = ArrayProperty(StringProperty())
    outline = StringProperty()
    state = StringProperty()


class EpisodeAnalysis(Identified):
    """An episode's analysed turns and steps. It has the episode's id."""

    version = StringProperty()
    data = StringProperty()


class Usage(Digested):
    session = StringProperty()
    root_id = StringProperty()
    project = StringProperty()
    agent = StringProperty()
    author = StringProperty()
    model = StringProperty()
    day = StringProperty()
    first_millisecond = IntegerProperty()
    last_millisecond = IntegerProperty()
    input_tokens = IntegerProperty()
    output_tokens = IntegerProperty()
    cache_read_tokens = IntegerProperty()
    cache_write_tokens = IntegerProperty()
    tokens_without_detail = IntegerProperty()
    unpriced_tokens = IntegerProperty()
    dollars = FloatProperty()
    request_count = IntegerProperty()
    priced_request_count = IntegerProperty()
    events = StringProperty()


class Cluster(Digested):
    caption = StringProperty()
    kind = StringProperty()
    title = StringProperty()
    rank = StringProperty()
    sort_keys = ArrayProperty(StringProperty())
    generic = BooleanProperty()
    same_as = StringProperty()
    refusal = StringProperty()
    actions = ArrayProperty(StringProperty())
    optional = ArrayProperty(BooleanProperty())
    owned_actions = ArrayProperty(StringProperty())
    request_terms = ArrayProperty(StringProperty())
    former_ids = ArrayProperty(StringProperty())
    sessions = IntegerProperty()
    dollars = FloatProperty()
    unpriced_tokens = IntegerProperty()
    recurrence = IntegerProperty()
    successes = IntegerProperty()
    failures = IntegerProperty()
    success_ratio = FloatProperty()
    minutes_spent = FloatProperty()
    saves_minutes = FloatProperty()
    avoidable_calls = IntegerProperty()
    avoidable_tokens = IntegerProperty()
    tokens = IntegerProperty()
    first_seen = TimeProperty()
    last_seen = TimeProperty()
    weeks = ArrayProperty(IntegerProperty())
    weekly_runs = ArrayProperty(IntegerProperty())
    recurs_in = RelationshipTo(Project, "RECURS_IN", model=RecursIn)


class Trace(Digested):
    cluster_id = StringProperty()
    session_id = StringProperty()
    root_id = StringProperty()
    project = StringProperty()
    rank = StringProperty()
    step_indexes = ArrayProperty(IntegerProperty())
    dollars = FloatProperty()
    unpriced_tokens = IntegerProperty()
    avoidable_seconds = FloatProperty()
    avoidable_calls = IntegerProperty()
    avoidable_tokens = IntegerProperty()
    kind = StringProperty()
    actions = ArrayProperty(StringProperty())
    commands = ArrayProperty(StringProperty())
    failed_commands = ArrayProperty(IntegerProperty())
    first_call = IntegerProperty()
    verdict = StringProperty()
    seconds = FloatProperty()
    tokens = IntegerProperty()
    started_at = TimeProperty()
    from_episode = RelationshipTo(Episode, "FROM_EPISODE")
    instance_of = RelationshipTo(Cluster, "INSTANCE_OF")
    touches = RelationshipTo(Entity, "TOUCHES", model=Touches)


class CachedValue(Owned):
    """The whole value of the node that points to it, in the form that the service loads."""

    content = StringProperty()


class Pitfall(Digested):
    caption = StringProperty()
    subject = StringProperty()
    action = StringProperty()
    category = StringProperty()
    cause = StringProperty()
    error = StringProperty()
    fix = StringProperty()
    withheld_fix = StringProperty()
    triggers = ArrayProperty(StringProperty())
    source_files = ArrayProperty(StringProperty())
    status = StringProperty()
    unmuted_status = StringProperty()
    reach = StringProperty()
    failures = IntegerProperty()
    successes = IntegerProperty()
    sessions = IntegerProperty()
    calls_lost = IntegerProperty()
    seconds_lost = FloatProperty()
    tokens_lost = IntegerProperty()
    dollars_lost = FloatProperty()
    first_seen = TimeProperty()
    last_seen = TimeProperty()
    former_ids = ArrayProperty(StringProperty())
    group = StringProperty()
    advice_digest = StringProperty()
    index_version = IntegerProperty()
    affects = RelationshipTo(Project, "AFFECTS")
    seen_in = RelationshipTo(Episode, "SEEN_IN", model=SeenIn)
    cached_as = RelationshipTo(CachedValue, "CACHED_AS")


class Prerequisite(Digested):
    project = StringProperty()
    action = StringProperty()
    first = StringProperty()
    example = StringProperty()
    preceded = IntegerProperty()
    runs = IntegerProperty()
    index_version = IntegerProperty()
    affects = RelationshipTo(Project, "AFFECTS")


class Candidate(Digested):
    caption = StringProperty()
    title = StringProperty()
    rank = StringProperty()
    projects = ArrayProperty(StringProperty())
    saves_minutes = FloatProperty()
    covered_by = StringProperty()
    actions = ArrayProperty(StringProperty())
    trigger = StringProperty()
    form = StringProperty()
    procedure = StringProperty()
    parameter_names = ArrayProperty(StringProperty())
    check = StringProperty()
    opening = StringProperty()
    pitfalls = ArrayProperty(StringProperty())
    dangers = ArrayProperty(StringProperty())
    dependents = ArrayProperty(StringProperty())
    cluster_id = StringProperty()
    recurrence = IntegerProperty()
    sessions = IntegerProperty()
    success_ratio = FloatProperty()
    avoidable_calls = IntegerProperty()
    tested_runs = IntegerProperty()
    reproduced_runs = IntegerProperty()
    recompiles = StringProperty()
    written_by = StringProperty()
    decision_count = IntegerProperty()
    cached_as = RelationshipTo(CachedValue, "CACHED_AS")
    compiled_from = RelationshipTo(Cluster, "COMPILED_FROM")


class SkillVersion(Owned):
    number = IntegerProperty()
    hash = StringProperty()
    form = StringProperty()
    title = StringProperty()
    projects = ArrayProperty(StringProperty())
    actions = ArrayProperty(StringProperty())
    parameter_names = ArrayProperty(StringProperty())


class Searchable(Digested):
    __abstract_node__ = True
    procedure = StringProperty()
    keywords = StringProperty()
    shelf = StringProperty()
    projects = ArrayProperty(StringProperty())


class Skill(Searchable):
    caption = StringProperty()
    status = StringProperty()
    loads = IntegerProperty()
    effectiveness = FloatProperty()
    title = StringProperty()
    cluster_id = StringProperty()
    has_drifted = BooleanProperty()
    has_regressed = BooleanProperty()
    last_used_at = TimeProperty()
    evidence_forgotten_at = TimeProperty()
    runs_before = IntegerProperty()
    seconds_before = FloatProperty()
    tokens_before = FloatProperty()
    runs_after = IntegerProperty()
    seconds_after = FloatProperty()
    tokens_after = FloatProperty()
    cached_as = RelationshipTo(CachedValue, "CACHED_AS")
    compiled_from = RelationshipTo(Cluster, "COMPILED_FROM")
    has_version = RelationshipTo(SkillVersion, "HAS_VERSION")
    touches = RelationshipTo(Entity, "TOUCHES")


class Decision(Identified):
    ruling = StringProperty()
    who = StringProperty()
    reason = StringProperty()
    at = TimeProperty()
    about = RelationshipTo(SkillVersion, "ABOUT")
    based_on = RelationshipTo(Episode, "BASED_ON")


class Outcome(Identified):
    result = StringProperty()
    at = TimeProperty()
    seconds = FloatProperty()
    tokens = IntegerProperty()
    of = RelationshipTo(SkillVersion, "OF")
    in_session = RelationshipTo(Session, "IN_SESSION")


class Rule(Searchable):
    caption = StringProperty()
    status = StringProperty()
    provenance = StringProperty()
    priority = IntegerProperty()
    rank = StringProperty()
    text = StringProperty()
    condition = StringProperty()
    tags = ArrayProperty(StringProperty())
    steps = ArrayProperty(StringProperty())
    success_criteria = ArrayProperty(StringProperty())
    quotes = ArrayProperty(StringProperty())
    sessions = IntegerProperty()
    successes = IntegerProperty()
    failures = IntegerProperty()
    flag = StringProperty()
    pitfall_ids = ArrayProperty(StringProperty())
    check = StringProperty()
    approved_at = TimeProperty()
    decided_by = StringProperty()
    obeyed_before = IntegerProperty()
    occasions_before = IntegerProperty()
    obeyed_after = IntegerProperty()
    occasions_after = IntegerProperty()
    cached_as = RelationshipTo(CachedValue, "CACHED_AS")
    said_in = RelationshipTo(Session, "SAID_IN")


class Message(Digested):
    session = StringProperty()
    root_id = StringProperty()
    project = StringProperty()
    text = StringProperty()
    text_key = StringProperty()
    byte_count = IntegerProperty()
    context = StringProperty()
    rank = StringProperty()
    sent_at = TimeProperty()
    sent_in = RelationshipTo(Session, "SENT_IN")


class DistillationJob(Identified):
    kind = StringProperty()
    evidence_ids = ArrayProperty(StringProperty())
    leased_until = TimeProperty()
    created_at = TimeProperty()


def list_declared_names() -> dict[str, list[str]]:
    """Return the `labels`, `properties` and relationship `types` that this module declares."""
    models = [
        model
        for model in globals().values()
        if isinstance(model, type) and issubclass(model, StructuredNode | StructuredRel)
    ]
    properties = (pair for model in models for pair in model.defined_properties(aliases=False, rels=False).items())
    edges = (edge for model in models for edge in model.defined_properties(aliases=False, properties=False).values())
    return {
        "labels": [model.__label__ for model in models if hasattr(model, "__label__")],
        "properties": list({declaration.get_db_property_name(name) for name, declaration in properties}),
        "types": list({edge.definition["relation_type"] for edge in edges}),
    }
