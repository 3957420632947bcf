# A team's server: see docs/guides/team.md.
name: graphsvc

services:
  neo4j:
    image: neo4j:2026.10-community
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${GRAPHSVC_NEO4J_PASSWORD:?put a password of 8 or more characters in .env, as docs/guides/team.md shows}
      NEO4J_server_default__advertised__address: 127.0.0.1
      NEO4J_server_memory_heap_max__size: 1g
      NEO4J_server_memory_pagecache_size: 512m
      NEO4J_db_transaction_timeout: 5m
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_bolt_telemetry_enabled: "false"
      NEO4J_dbms_fleet__manager_enabled: "false"
      NEO4J_server_fleet__discovery_enabled: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_internal_dbms_cypher__ip__blocklist: 0.0.0.0/0,::/0
      NEO4J_server_http__enabled__modules: BROWSER
      NEO4J_dbms_security_http__access__control__allow__origin: http://127.0.0.1:7474
      # Browser calls outside services even with telemetry off; only this policy stops it.
      NEO4J_dbms_security_http__static__content__security__policy__header: >-
        default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self' data:;
        connect-src 'self' ws://127.0.0.1:7687; frame-ancestors 'none'
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - neo4j-data:/data
      - neo4j-logs:/logs
    healthcheck:
      # Bolt opens before the database does, so only a query shows that it is ready.
      test: ["CMD-SHELL", "NEO4J_USERNAME=neo4j NEO4J_PASSWORD=\"$${NEO4J_AUTH#neo4j/}\" cypher-shell -a bolt://127.0.0.1:7687 'RETURN 1'"]
      interval: 20s
      timeout: 15s
      start_period: 90s

  graphsvc:
    build: .
    restart: unless-stopped
    init: true
    # Leases are held by host name, so a new container need not wait for the last one's to end.
    hostname: graphsvc
    depends_on:
      neo4j:
        condition: service_healthy
    environment:
      GRAPHSVC_NEO4J_URI: bolt://neo4j:7687
      GRAPHSVC_NEO4J_PASSWORD: ${GRAPHSVC_NEO4J_PASSWORD:?put a password of 8 or more characters in .env, as docs/guides/team.md shows}
      GRAPHSVC_HOST_NAMES: ${GRAPHSVC_HOST_NAMES:-}
    ports:
      - 127.0.0.1:7410:7410
    volumes:
      - graphsvc-data:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  neo4j-data:
  neo4j-logs:
  graphsvc-data:
