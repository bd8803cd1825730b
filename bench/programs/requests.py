"""A server that is mostly idle: a little work of several kinds, after each long wait."""

import json
import time

for request in range(60):
    time.sleep(0.02)
    orders = [{"id": number, "name": f"item {number * request}"} for number in range(1500)]
    orders = sorted(json.loads(json.dumps(orders)), key=lambda order: str(order["name"]))
