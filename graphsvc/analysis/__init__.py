"""Pure functions that derive steps, outcomes, episodes, lineage and projects from stored sessions.

A prompt continues an episode if it is a reaction ("try again"), answers the agent's question, redirects an interrupted
turn, or leads to no call and asks for nothing. In any language, a prompt of up to four words that names none of the
commands that follow it is an acknowledgement.
"""
