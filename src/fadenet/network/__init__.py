"""Who hears whom, and with which weights."""

from fadenet.network.attacks import Attack, Attackers
from fadenet.network.energy import Energy
from fadenet.network.failures import Health, Reliability
from fadenet.network.graph import Graph, Nodes
from fadenet.network.network import Network
from fadenet.network.reach import Reach
from fadenet.network.weights import Combiner, LossWeights, Metropolis, Uniform, Weights
