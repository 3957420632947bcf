"""Finds the GraphQL documents of the client, so that a test also covers those that are added later."""

import importlib
import pkgutil

import graphsvc.client
from graphsvc.client.connection import Document


def find_client_documents():
    """Return every `Document` that is a module constant or a value of a module-level dict, by qualified name."""
    documents = {}
    for module in pkgutil.iter_modules(graphsvc.client.__path__):
        for name, value in vars(importlib.import_module(f"graphsvc.client.{module.name}")).items():
            if isinstance(value, Document):
                documents[f"{module.name}.{name}"] = value
            elif isinstance(value, dict):
                documents |= {
                    f"{module.name}.{name}[{key}]": item for key, item in value.items() if isinstance(item, Document)
                }
    return documents
