"""An MQTT broker that runs inside the process, for the demo.

It is unfit for real use, because it keeps no messages for a subscriber that is offline.
"""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from amqtt.broker import Broker


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Gives the URL. It speaks MQTT 3.1.1 only."""
    address = f"127.0.0.1:{free_port()}"
    settings = {
        "listeners": {"default": {"bind": address}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }

    async def start() -> Broker:
        broker = Broker(settings)
        await broker.start()
        return broker

    with asyncio.Runner() as runner:
        broker, loop = runner.run(start()), runner.get_loop()
        thread = Thread(target=loop.run_forever)
        thread.start()
        try:
            yield f"mqtt://{address}"
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            runner.run(broker.shutdown())
