"""Running a scenario's nodes as processes that exchange datagrams."""

from fadenet.verbs.live.local import run_locally
from fadenet.verbs.live.local_network import Snapshot, disagreement
from fadenet.verbs.live.node import Node
from fadenet.verbs.live.processes import NodeFailure, require_unix
