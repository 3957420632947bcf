"""Settings, private files and background processes, shared by the service and the command line."""
