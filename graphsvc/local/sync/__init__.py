"""`graphsvc sync`: uploads this machine's logs to a team's server, and relays agents' hooks to it."""
