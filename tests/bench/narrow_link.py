"""narrow_link.py ADDRESS PORT BYTES-A-SECOND: relays a free loopback port there; all its connections share the rate."""

import asyncio
import sys

CHUNK = 32768


async def main(address, port, rate):
    loop = asyncio.get_running_loop()
    free_at = 0.0

    async def carry(reader, writer, is_paced):
        nonlocal free_at
        try:
            while data := await reader.read(CHUNK):
                if is_paced:
                    free_at = max(free_at, loop.time() - CHUNK / rate) + len(data) / rate
                    await asyncio.sleep(free_at - loop.time())
                writer.write(data)
                await writer.drain()
        except ConnectionError:
            pass
        writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(address, port)
        await asyncio.gather(carry(reader, far_writer, True), carry(far_reader, writer, False))

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
