"""Imports, JSON, regular expressions, exceptions, sorting and an event loop."""

import asyncio
import collections
import json
import re
import zlib

MEMO = re.compile(r"(?P<kind>[a-z]+) #(?P<ref>\d+)")
KINDS = ("rent", "fuel", "wages", "parts", "???")


def entries(count, state):
    for number in range(count):
        state = state * 48271 % 2147483647
        yield {
            "n": number,
            "account": f"A{state % 200:03d}",
            "cents": state // 7 % 90000,
            "memo": f"{KINDS[state // 3 % 5]} #{state % 9973}",
        }


def kind_of(entry):
    found = MEMO.match(entry["memo"])
    if not found:
        raise ValueError(entry["n"])
    return found["kind"]


async def close_book(book):
    totals = collections.Counter()
    rows = json.loads(json.dumps(list(entries(9000, 90210 + book))))
    for row in rows:
        try:
            totals[row["account"], kind_of(row)] += row["cents"]
        except ValueError:
            totals["-", "unreadable"] += 1
        if row["n"] % 50 == 0:
            await asyncio.sleep(0)
    rows.sort(key=lambda row: (row["account"], -row["cents"], row["n"]))
    return (
        book,
        max(totals.items(), key=lambda item: item[::-1]),
        zlib.crc32(json.dumps(rows).encode()),
    )


async def main():
    for result in await asyncio.gather(*map(close_book, range(6))):
        print(*result)


asyncio.run(main())
