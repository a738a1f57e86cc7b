"""delay.py PORT MILLISECONDS: relays PORT to port 22 of the address dialled, adding that much to each round trip.

A relay rather than netem, which many kernels lack. It does not delay TCP's own handshake.
"""

import asyncio
import os
import sys


async def carry(reader, writer, seconds):
    loop = asyncio.get_running_loop()
    try:
        while data := await reader.read(65536):
            loop.call_later(seconds, writer.write, data)
    except ConnectionError:
        pass
    await asyncio.sleep(seconds)
    writer.close()


async def main(port, round_trip):
    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(writer.get_extra_info("sockname")[0], 22)
        await asyncio.gather(carry(reader, far_writer, round_trip / 2), carry(far_reader, writer, round_trip / 2))

    server = await asyncio.start_server(relay, "0.0.0.0", port, backlog=2048)
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    assert "MIGRATE_TEST_NAMESPACE" in os.environ, "it listens on every address, so only run.py starts it"
    asyncio.run(main(int(sys.argv[1]), int(sys.argv[2]) / 1000))
