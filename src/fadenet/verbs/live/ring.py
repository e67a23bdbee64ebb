"""Passing the token round a ring that closes over its dead nodes."""

from fadenet.verbs.live.mailbox import Mailbox
from fadenet.verbs.live.slots import DETOUR, DIRECT, LOST
from fadenet.verbs.live.wire import KINDS, Label

_TOKEN, _CALL = KINDS["token"], KINDS["call"]
_PATIENCE = 2  # steps without a token, before a node calls one node further back
_LEASE = 4  # steps for which a call is answered


class TokenRing:
    """A node that misses tokens calls on the nodes further back, which then send it theirs too.

    It always takes the nearest one's, so a node that returns has its place again at once.
    """

    def __init__(self, mailbox: Mailbox, index: int, nodes: int) -> None:
        self._mailbox, self._index, self._nodes = mailbox, index, nodes
        self._reach, self._missed = 1, 0

    def _label(self, step: int, back: int) -> Label:
        """Tokens from the end of the order belong to the step before."""
        return step - (back > self._index), _TOKEN, 0, (self._index - back) % self._nodes

    def receive(self, step: int, deadline: float) -> tuple[int, bytes]:
        mailbox, nearest, further = self._mailbox, self._label(step, 1), []
        for back in range(2, self._reach + 1):
            further.append(label := self._label(step, back))
            mailbox.send(label[-1], step, _CALL, 0)
        mailbox.wait((nearest,), deadline)
        tokens = [mailbox.waiting.pop(nearest, None)]
        for label in further:
            tokens.append(mailbox.waiting.pop(label, None))
        for back, token in enumerate(tokens, 1):
            if token is not None:
                self._reach, self._missed = back, 0
                return (LOST if not token else DIRECT if back == 1 else DETOUR), token
        self._missed += 1
        if self._missed >= _PATIENCE:
            self._reach, self._missed = min(self._reach + 1, self._nodes - 1), 0
        return LOST, b""

    def pass_on(self, step: int, token: bytes) -> None:
        mailbox = self._mailbox
        mailbox.send((self._index + 1) % self._nodes, step, _TOKEN, 0, token)
        if not mailbox.callers:
            return
        for caller, called in list(mailbox.callers.items()):
            if step - called > _LEASE:
                del mailbox.callers[caller]
            else:
                mailbox.send(caller, step, _TOKEN, 0, token)
