UNWIND $ids AS id
MATCH (entity:Entity {tenant: $tenant, id: id})
RETURN id, COLLECT {
  MATCH (entity)-[mention:MENTIONS]-(other:Entity)
  RETURN mention {.count, episode_ids: mention.source_episodic_ids, entity: other {.id, .key, .name, .kind, .project, .episodes, .dependents}}
  ORDER BY mention.count DESC, other.key
} AS value
