"""The recurrence map: clusters of traces that are the same procedure. `miner.ClusterMiner` is the entry point.

Routines leave out local reads, waiting, an agent's bookkeeping and inline code, and keep reads from other systems (`gh
pr view`). An edit splits a run unless it follows a failure. Version control is a procedure of its own. A single
specific command is a routine if four or more sessions run it and it has no usual neighbor. A procedure's own step is
required if 70% of its runs have it, and any other step if 90% do.

Tasks compare requests with code, quotations, paths, numbers and names masked, the steps before the first edit, and in a
conversation with no shell, all that both sides said. Acknowledgements, pastes and briefs that a model wrote are not
requests.

A cluster of up to 64 runs updates its steps and title as it grows. After a full clustering, each cluster inherits the
id of the stored one with which it shares most runs.
"""
