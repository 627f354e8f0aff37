"""A network on loopback whose links can be cut."""

import asyncio
import threading

from harness import DEADLINE


class Link:
    """Carries the connections made to `port` on to `target`, another port of loopback.

    While it is cut nothing passes, not even a hang-up, and new connections get no answer.
    """

    def __init__(self, network, port, target):
        self.port = port
        self.address = f"tcp://127.0.0.1:{port}"
        self._network = network
        self._target = target
        self._writers = set()
        self._whole = None
        self._server = None

    def cut(self):
        self._network.call(self._cut())

    def mend(self, reset=False):
        """What waited is delivered late, as TCP does; with `reset`, as after a router's restart,
        it is lost with its connection."""
        self._network.call(self._mend(reset))

    async def open(self):
        self._whole = asyncio.Event()
        self._whole.set()
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", self.port)

    async def close(self):
        self._server.close()
        await self._mend(reset=True)

    async def _cut(self):
        self._whole.clear()

    async def _mend(self, reset):
        for writer in self._writers if reset else ():
            writer.transport.abort()
        self._whole.set()

    async def _carry(self, reader, writer):
        try:
            while data := await reader.read(65536):
                await self._whole.wait()
                if writer.is_closing():
                    return
                writer.write(data)
                await writer.drain()
        except OSError:
            pass
        await self._whole.wait()
        writer.close()

    async def _serve(self, reader, writer):
        ends = {writer}
        self._writers |= ends
        try:
            await self._whole.wait()
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
            ends.add(far_writer)
            self._writers |= ends
            if not writer.is_closing() and self._server.is_serving():
                await asyncio.gather(self._carry(reader, far_writer),
                                     self._carry(far_reader, writer))
        except OSError:  # The far end is down.
            pass
        finally:
            self._writers -= ends
            for end in ends:
                end.close()


class Network:
    """One thread carries all of its links."""

    def __init__(self, free_port):
        self._free_port = free_port
        self._links = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(DEADLINE)

    def link(self, target):
        self._links.append(Link(self, self._free_port(), target))
        self.call(self._links[-1].open())
        return self._links[-1]

    def close(self):
        async def finish():
            for link in self._links:
                await link.close()
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

        self.call(finish())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
