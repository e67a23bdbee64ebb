"""The messages in a bag of ROS 1 or ROS 2, or in an MCAP file, as records."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fadenet.errors import InputError, listing


def messages(path: Path, selects: Callable[[str], bool] | None) -> Iterator[dict[str, Any]]:
    """Those of the selected topics, each with its `topic` and the `time` when it was recorded.

    Fields of those names in a message come first. Without `selects`, the bag must have one topic.
    """
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError:
        raise InputError('it is a ROS bag; to read those, pip install "fadenet[ros]"') from None
    try:  # older bags of ROS 2 hold no definitions, so the standard messages stand in
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as bag:
            topics = sorted({connection.topic for connection in bag.connections})
            chosen = list(filter(selects, topics))
            if not chosen or (chosen[1:] and not selects):
                raise InputError(
                    f"it has the topics {listing(topics, 30)}; "
                    f'choose one, as in where = {{ topic = "{(topics or ["/a"])[0]}" }}'
                )
            for connection, time, raw in bag.messages(
                [x for x in bag.connections if x.topic in chosen]
            ):
                message = bag.deserialize(raw, connection.msgtype)
                yield {"time": time, "topic": connection.topic, **vars(message)}
    except InputError:
        raise
    except Exception as error:  # a damaged bag gets past the library's checks in many ways
        raise InputError(f"cannot read it as a ROS bag: {error}") from None
