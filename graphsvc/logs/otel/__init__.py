"""Reader for OpenTelemetry GenAI spans in OTLP JSON."""
