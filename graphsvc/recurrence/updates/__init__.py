"""The steps by which `ClusterMiner` updates the stored clusters."""
