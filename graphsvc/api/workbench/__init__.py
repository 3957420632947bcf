"""The server-rendered web interface for reviewing candidates and rules and for browsing a tenant's data."""
