"""Output through a disk that fills up and is freed."""

import errno
import threading
from types import SimpleNamespace

from platforms import needs_unix

from fadenet.verbs.live import outlet

pytestmark = needs_unix


class Disk:
    def __init__(self, room):
        self.room, self.content, self.refused = room, b"", threading.Semaphore(0)

    def write(self, data):
        if not (count := min(len(data), self.room - len(self.content))):
            self.refused.release()
            raise OSError(errno.ENOSPC, "No space left on device")
        self.content += data[:count]
        return count


def test_lines_wait_whole_for_room_and_their_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(outlet, "_MOST_WAITING", 20)
    monkeypatch.setattr(outlet, "_RETRY_SECONDS", 0.001)
    disk = Disk(room=4)
    stream = outlet.Outlet(SimpleNamespace(buffer=disk, encoding="ascii", flush=lambda: None))
    print("line 0", file=stream)
    assert disk.refused.acquire(timeout=60) and disk.refused.acquire(timeout=60)
    assert "No space left" in stream.trouble()
    for k in range(1, 6):
        print("line", k, file=stream)
    assert "new lines are dropped" in stream.trouble()
    disk.room = 1000
    stream.close(None)
    assert (disk.content, stream.unwritten) == (b"line 0\nline 1\nline 2\n", 3)
