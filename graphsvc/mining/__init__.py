"""What consolidation offers to a feature: the `Miner` base class, stored episodes, and state by key."""
