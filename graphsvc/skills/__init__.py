"""Skills: candidates compiled from clusters, their review by a person, and their outcomes after approval.

A candidate is already covered if half of its runs were the main work of one existing skill or custom command, and half
of that skill's uses were such runs. A script's outcome is its exit status, and that of instructions is the episode's
verdict. `before` and `after` are medians of up to 500 runs.
"""
