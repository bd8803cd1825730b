"""A command that does little and starts slowly, for docs/tour.md."""

import argparse
import asyncio


async def greet_later(name: str) -> None:
    await asyncio.sleep(1)
    print("hello,", name)


parser = argparse.ArgumentParser()
parser.add_argument("--later", action="store_true")
if parser.parse_args().later:
    asyncio.run(greet_later("world"))
else:
    print("hello, world")
