"""Running a scenario's nodes as processes that exchange datagrams."""

from fadenet.deployment.local import NodeFailure, Snapshot, disagreement, live
from fadenet.deployment.node import Node
