"""Running a scenario's nodes as processes that exchange datagrams."""

from fadenet.deployment.local import live
from fadenet.deployment.local_network import Snapshot, disagreement
from fadenet.deployment.node import Node
from fadenet.deployment.processes import NodeFailure, require_unix
