"""Reads the dependencies that manifests and edge lists declare. `scan.py` is the entry point for a checkout.

- Compose: the default file and its override, or those in `COMPOSE_FILE`, are merged, and other Compose files only add
  edges. A service holds the databases in its `POSTGRES_DB` or the like and in URLs that point to it, or else one that
  is named after the project.
- Kubernetes: a workload names a Service by a URL, `name:port` or cluster address in its environment, arguments or
  config maps, or by the bare name in a setting such as `DB_HOST`.
- npm: a workspace's root depends on every member, and an alias is named by the alias, as in `npm ls`.
- Make: the environment is empty. A pattern rule applies to a name that the Makefile mentions, if its prerequisites
  exist or can be made.

Of services or local packages with one name, the one nearest the root keeps the bare name, and Compose precedes
Kubernetes. Copies of one package version whose dependencies resolve differently are numbered: `1.2.0~2`.
"""
