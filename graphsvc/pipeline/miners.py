"""The features' miners, in the order in which they run."""

from typing import Any

from graphsvc.distillation.preferences.miner import MessageMiner
from graphsvc.entities.miner import EntityMiner
from graphsvc.mining.miner import Miner
from graphsvc.pitfalls.miner import PITFALL_MINERS
from graphsvc.recurrence.miner import ClusterMiner
from graphsvc.rules.compliance_miner import ComplianceMiner
from graphsvc.rules.miner import RuleMiner
from graphsvc.skills.miner import CatalogMiner
from graphsvc.usage.miner import UsageMiner

MINERS: tuple[Miner[Any], ...] = (
    UsageMiner(),
    EntityMiner(),
    ClusterMiner(),
    *PITFALL_MINERS,
    RuleMiner(),
    ComplianceMiner(),
    CatalogMiner(),
    MessageMiner(),
)
