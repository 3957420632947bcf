"""Entities, the dependencies between them, and the blast radius of a step.

Paths in keys are relative to the checkout root, so work trees agree. A host name with no dot is a service of its
project. A container `shop-db-1` is the service `db` of the project, directory or Compose name `shop`, and so is the pod
`db-0`. A database belongs to the service that a manifest gives, or else to the one in which a session used it.

A MENTIONS edge is never a dependency. An episode links at most 8 entities, and common tools such as `git` get none.
"""
