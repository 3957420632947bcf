"""Loads the template variables of each workbench page. Loaders only read, and read a bounded number of rows."""
