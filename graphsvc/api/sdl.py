"""Prints the schema: `python -m graphsvc.api.sdl > schema/schema.graphql`."""

from graphsvc.api.schema import schema

if __name__ == "__main__":
    print(schema.as_str())
