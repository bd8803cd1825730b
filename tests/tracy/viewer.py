"""A Tracy viewer that asks what the real one asks, and fails on all that would harm or mislead it.

It has its own table of the protocol, and its own LZ4 decoder, so that it shares no fault with the
sender.
"""

import math
import socket
import struct
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

VERSIONS = (69, 74, 76, 82)
WELCOME, MISMATCH, BUSY = 1, 2, 3
FRAME_BYTES = 256 << 10
MOST_UNANSWERED = 8188
MOST_LOCATIONS = 32765
MOST_THREADS = 65535
MOST_NS = 1 << 47
CAN_SEND_CODE = 4
RUNNABLE, SLEEPING, DEAD = 103, 104, 108
# Only there to end a hang.
TIME_LIMIT_SECONDS = 120

END, STRING, THREAD, LOCATION, PLOT = range(5)
SWITCHED, ADDRESS, SYMBOL, CODE, SOURCE_FILE, PATH_START, PATH_PART = 8, 10, 11, 12, 13, 14, 15

# By version, as above. Each name is a method.
IDS = {
    "zone_text": (0, 0, 0, 0),
    "zone_name": (1, 1, 1, 1),
    "message": (2, 2, 2, 2),
    "app_info": (6, 6, 6, 6),
    "zone_begin_with_payload": (7, 7, 7, 7),
    "sample": (12, 12, 12, 12),
    "zone_begin": (15, 15, 15, 19),
    "zone_end": (17, 17, 17, 25),
    "plot": (45, 47, 47, 57),
    "switch": (46, 48, 48, 58),
    "frame_count": (50, 52, 53, 63),
    "symbol": (51, 53, 54, 64),
    "terminate": (57, 59, 60, 73),
    "keep_alive": (58, 60, 61, 74),
    "thread_context": (59, 61, 62, 75),
    "zone_value": (66, 68, 69, 82),
    "frame_mark": (67, 69, 70, 83),
    "location": (71, 73, 74, 87),
    "stack_frame": (80, 82, 83, 96),
    "tid_to_pid": (83, 85, 86, 99),
    "no_operation": (92, 94, 95, 108),
    "no_source_file": (93, 95, 96, 109),
    "no_code": (94, 96, 97, 110),
    "first_string": (96, 98, 99, 112),
    "second_string": (97, 99, 100, 113),
    "string": (100, 102, 104, 119),
    "thread_name": (101, 103, 105, 120),
    "plot_name": (102, 104, 106, 121),
    "location_payload": (103, 105, 107, 122),
    "stack_payload": (104, 106, 108, 123),
    "process_name": (108, 110, 112, 127),
    "switched_thread_name": (109, 111, 113, 128),
    "code": (110, 112, 114, 129),
}
# In protocol 82: the id of a narrow form, and which of the three widths it has.
NARROW_IDS = {
    13: ("sample", 1),
    14: ("sample", 2),
    20: ("zone_begin", 1),
    21: ("zone_begin", 2),
    26: ("zone_end", 1),
    27: ("zone_end", 2),
    114: ("first_string", 2),
    115: ("second_string", 2),
}


def require(condition, fault):
    if not condition:
        raise AssertionError(f"a viewer would stumble: {fault}")


def unpack_lz4(block):
    out, at = bytearray(), 0

    def length(start):
        nonlocal at
        more = 255 if start == 15 else 0
        while more == 255:
            more = block[at]
            start, at = start + more, at + 1
        return start

    while True:
        token, at = block[at], at + 1
        literals = length(token >> 4)
        out += block[at : at + literals]
        at += literals
        if at >= len(block):
            require(at == len(block), "an LZ4 block is cut")
            return bytes(out)
        distance, at = block[at] | block[at + 1] << 8, at + 2
        require(0 < distance <= len(out), "an LZ4 match is outside its block")
        size = length(token & 15) + 4
        pattern = out[len(out) - distance : len(out) - distance + size]
        out += (pattern * (size // len(pattern) + 1))[:size]


def greeting(version):
    return b"TracyPrf" + struct.pack("<I", version)


def query(kind, key=0, extra=0):
    return struct.pack("<BQI", kind, key, extra)


@dataclass(slots=True)
class Zone:
    tid: int
    location: int | tuple
    start: int
    depth: int
    end: int | None = None
    own_name: str | None = None
    text: list = field(default_factory=list)


class Viewer:
    def __init__(self, address, version=82):
        self.version = version
        column = VERSIONS.index(version)
        forms = {ids[column]: (name, 0) for name, ids in IDS.items()}
        forms.update(NARROW_IDS if version == 82 else {})
        self.forms = {key: (getattr(self, "on_" + name), n) for key, (name, n) in forms.items()}

        self.zones, self.messages, self.infos, self.frames = [], [], [], []
        self.samples, self.stints, self.acknowledged = [], [], []
        self.plots, self.stacks = defaultdict(list), defaultdict(list)
        self.strings, self.threads, self.plot_names, self.locations = {}, {}, {}, {}
        self.switched_threads, self.processes, self.pids = {}, {}, {}
        self.addresses, self.symbols, self.code = {}, {}, {}
        self.asked, self.owed, self.unsent = set(), {}, deque()
        self.owed_locations, self.locations_in_full = deque(), set()
        self.pending, self.symbol_sizes = {}, {}
        self.zone_time, self.sample_time, self.left_time = Counter(), Counter(), Counter()
        self.cpus, self.cpu_time = {}, Counter()
        self.tid = self.thread_time = self.kernel_time = self.narrowness = self.at = 0
        self.data, self.has_terminated = b"", False

        self.socket = socket.create_connection(address, TIME_LIMIT_SECONDS)
        self.input = self.socket.makefile("rb")
        self.socket.sendall(greeting(version))
        require(self.receive(1)[0] == WELCOME, "it is not welcome")
        self.read_welcome()

    def close(self):
        self.input.close()
        self.socket.close()

    def receive(self, size):
        data = self.input.read(size)
        require(len(data) == size, "the connection closed early")
        return data

    def read_welcome(self):
        layout = "<dqq" + ("8x" if self.version <= 74 else "") + "QQQQqBB16x64s1024s"
        fields = struct.unpack(layout, self.receive(struct.calcsize(layout)))
        tick, zero, started, _, self.epoch, dated, self.pid, self.sample_ns = fields[:8]
        flags, architecture, program, host = fields[8:]
        require((tick, zero, started, dated) == (1, 0, 0, 0), "the times of the welcome")
        require((flags, architecture) == (CAN_SEND_CODE, 2), "the flags of the welcome")
        self.program, self.host = (text[: text.index(0)].decode() for text in (program, host))

    def read_until(self, is_enough):
        while not is_enough():
            self.send_queries()
            (size,) = struct.unpack("<I", self.receive(4))
            self.data, self.at = unpack_lz4(self.receive(size)), 0
            require(0 < len(self.data) <= FRAME_BYTES, "the size of a frame")
            while self.at < len(self.data):
                handler, self.narrowness = self.forms[self.data[self.at]]
                self.at += 1
                handler()
        return self

    def settle(self):
        """Reads until nothing is owed."""
        return self.read_until(lambda: not self.owed and not self.unsent)

    def finish(self):
        self.read_until(lambda: self.has_terminated and not self.owed and not self.unsent)
        require(not self.pending, "a string or payload was never used")
        self.socket.sendall(query(END))
        self.input.read()
        self.close()
        return self

    def place(self, zone):
        """Its function, file and line."""
        if isinstance(zone.location, tuple):
            return zone.location
        function, file, line = self.locations[zone.location]
        return self.strings[function], self.strings[file], line

    def name(self, zone):
        return zone.own_name or self.place(zone)[0]

    def calls(self):
        return Counter(map(self.name, self.zones))

    def ask(self, kind, key, extra=0):
        if (kind, key) not in self.asked:
            self.asked.add((kind, key))
            self.unsent.append((kind, key, extra))

    def send_queries(self):
        packets = []
        while self.unsent and len(self.owed) < MOST_UNANSWERED:
            kind, key, extra = self.unsent.popleft()
            self.owed[kind, key] = extra
            if kind == LOCATION:
                self.owed_locations.append(key)
            packets.append(query(kind, key, extra))
        self.socket.sendall(b"".join(packets))

    def answered(self, kind, key):
        require((kind, key) in self.owed, "an answer that was not asked for")
        return self.owed.pop((kind, key))

    def answered_oldest(self, *kinds):
        oldest = next((owed for owed in self.owed if owed[0] in kinds), (None, None))
        self.answered(*oldest)
        return oldest

    def fields(self, layout):
        values = struct.unpack_from("<" + layout, self.data, self.at)
        self.at += struct.calcsize("<" + layout)
        return values

    def bytes(self, size):
        self.at += size
        require(self.at <= len(self.data), "an item spans frames")
        return self.data[self.at - size : self.at]

    def keyed(self, length="H"):
        key, size = self.fields("Q" + length)
        return key, self.bytes(size)

    def keep(self, slot, value):
        require(slot not in self.pending, "a string or payload replaces another")
        self.pending[slot] = value

    def use(self, slot):
        require(slot in self.pending, "a string or payload is missing")
        return self.pending.pop(slot)

    def delta(self):
        (value,) = self.fields("qIH"[self.narrowness])
        if self.version < 82 or value < 0:
            return value
        return value + ((1 << 32) + (1 << 16), 1 << 16, 0)[self.narrowness]

    def moment(self, time):
        require(0 <= time < MOST_NS, "a time is out of range")
        require(not self.has_terminated, "an event follows the end")
        return time

    def thread_moment(self, delta):
        self.thread_time += delta
        return self.moment(self.thread_time)

    def kernel_moment(self, delta):
        self.kernel_time += delta
        return self.moment(self.kernel_time)

    def stack(self, tid):
        require(tid, "no thread was chosen")
        self.ask(THREAD, tid)
        require(len(self.stacks) < MOST_THREADS, "too many threads")
        return self.stacks[tid]

    def zone_moment(self, delta):
        time = self.thread_moment(delta)
        require(time >= self.zone_time[self.tid], "a thread's time goes back")
        self.zone_time[self.tid] = time
        return time

    def innermost(self):
        require(self.stacks[self.tid], "no zone is open")
        return self.stacks[self.tid][-1]

    def begin(self, delta, location):
        stack = self.stack(self.tid)
        stack.append(Zone(self.tid, location, self.zone_moment(delta), len(stack)))
        self.zones.append(stack[-1])

    def on_thread_context(self):
        (self.tid,) = self.fields("I")
        self.thread_time = 0

    def on_zone_begin(self):
        delta, (key,) = self.delta(), self.fields("Q")
        require(key, "a location's key is 0")
        self.ask(LOCATION, key)
        self.begin(delta, key)

    def on_zone_begin_with_payload(self):
        self.begin(*self.fields("q"), self.use("location"))

    def on_zone_end(self):
        zone = self.innermost()
        zone.end = self.zone_moment(self.delta())
        require(zone.end > zone.start, "statistics leave out a zone of no length")
        self.stacks[self.tid].pop()

    def on_zone_text(self):
        self.innermost().text.append(self.use("first"))

    def on_zone_name(self):
        self.innermost().own_name = self.use("first")

    def on_zone_value(self):
        self.innermost().text.extend(self.fields("Q"))

    def on_message(self):
        self.stack(self.tid)
        time = self.moment(*self.fields("q"))
        if self.version == 82:
            require(self.fields("B")[0] in (0x20, 0x30), "the severity of a message")
        self.messages.append((time, self.tid, self.use("first")))

    def on_app_info(self):
        self.moment(*self.fields("q"))
        self.infos.append(self.use("first"))

    def on_plot(self):
        key, delta, value = self.fields("Qqd")
        require(math.isfinite(value), "it drops such a value, and the time with it")
        self.ask(PLOT, key)
        self.plots[key].append((self.thread_moment(delta), value))

    def on_frame_mark(self):
        time, key = self.fields("qQ")
        require(key == 0 and time >= (self.frames or [0])[-1], "the order of frames")
        self.frames.append(self.moment(time))

    def on_sample(self):
        if self.version == 82:
            (tid,), delta = self.fields("I"), self.delta()
        else:
            delta, tid = self.fields("qI")
        time = self.kernel_moment(delta)
        require(time > self.sample_time[tid], "the order of a thread's samples")
        self.sample_time[tid] = time
        self.stack(tid)
        self.samples.append((time, tid, self.use("stack")))

    def on_switch(self):
        delta, old, new, cpu, reason, state = self.fields(
            "qIIBBB" + ("3x" if self.version >= 74 else "")
        )
        time = self.kernel_moment(delta)
        require(reason == 100 and time >= self.cpu_time[cpu], "the order of a processor's switches")
        self.cpu_time[cpu] = time
        tid, since = self.cpus.pop(cpu, (0, None))
        require(tid == old, "the thread that leaves a processor is not on it")
        if old:
            self.stints.append((old, cpu, since, time, state))
            self.left_time[old] = time
        if new:
            require(all(tid != new for tid, _ in self.cpus.values()), "on two processors at once")
            require(time >= self.left_time[new] and new in self.pids, "a thread's switches")
            self.cpus[cpu] = new, time
            self.ask(SWITCHED, new)

    def on_tid_to_pid(self):
        tid, pid = self.fields("QQ")
        self.pids[tid] = pid

    def on_terminate(self):
        require(not any(self.stacks.values()), "a zone is open at the end")
        self.has_terminated = True

    def on_keep_alive(self):
        pass

    def slot_string(self, slot):
        if self.narrowness:
            (size,) = self.fields("B")
        else:
            size = self.fields("H")[0] + (256 if self.version == 82 else 0)
        require(size <= 0xFFFF, "the length of a string")
        self.keep(slot, self.bytes(size).decode())

    def on_first_string(self):
        self.slot_string("first")

    def on_second_string(self):
        self.slot_string("second")

    def on_location_payload(self):
        _, payload = self.keyed()
        function, file, name = payload[8:].decode().split("\0")
        require(not name, "a location's payload has a tail")
        place = function, file, struct.unpack_from("<4xI", payload)[0]
        self.locations_in_full.add(place)
        require(len(self.locations_in_full) <= MOST_LOCATIONS, "too many locations in full")
        self.keep("location", place)

    def on_stack_payload(self):
        _, payload = self.keyed()
        addresses = [address for (address,) in struct.iter_unpack("<Q", payload)]
        require(addresses, "a stack is empty")
        for address in addresses:
            require(address >> 62 == address >> 60 & 3, "an address can't be packed")
            self.ask(ADDRESS, address)
        self.keep("stack", addresses)

    def on_location(self):
        name, function, file, line = self.fields("QQQI3x")
        key = self.owed_locations.popleft()
        self.answered(LOCATION, key)
        require(not name and function and file, "the keys of a location")
        self.locations[key] = function, file, line
        require(len(self.locations) <= MOST_LOCATIONS, "too many locations")
        self.ask(STRING, function)
        self.ask(STRING, file)

    def named(self, kind, table):
        key, text = self.keyed()
        self.answered(kind, key)
        table[key] = text.decode()

    def on_string(self):
        self.named(STRING, self.strings)

    def on_thread_name(self):
        self.named(THREAD, self.threads)

    def on_plot_name(self):
        self.named(PLOT, self.plot_names)

    def on_switched_thread_name(self):
        self.keep("switched", self.keyed())

    def on_process_name(self):
        self.named(SWITCHED, self.processes)
        tid, name = self.use("switched")
        self.switched_threads[tid] = name.decode()

    def on_frame_count(self):
        address, count = self.fields("QB")
        require(count == 1, "the frames of an address")
        self.keep("address", (address, self.use("first")))

    def on_stack_frame(self):
        line, symbol, size = self.fields("IQI")
        address, module = self.use("address")
        self.answered(ADDRESS, address)
        self.addresses[address] = self.use("first"), self.use("second"), line, module
        if symbol:
            self.symbol_sizes[symbol] = size
            self.ask(SYMBOL, symbol)

    def on_symbol(self):
        line, address = self.fields("IQ")
        self.answered(SYMBOL, address)
        self.symbols[address] = self.use("first"), line
        if 0 < self.symbol_sizes[address] <= 128 << 10:
            self.ask(CODE, address, self.symbol_sizes[address])

    def on_code(self):
        address, code = self.keyed("I")
        require(0 < len(code) <= self.answered(CODE, address), "the size of code")
        self.code[address] = code
        # The real one asks about each instruction, and each branch target.
        for offset in range(len(code) + 1):
            self.ask(ADDRESS, address + offset)

    def on_no_code(self):
        self.answered_oldest(CODE)

    def on_no_source_file(self):
        self.answered(SOURCE_FILE, *self.fields("I"))
        self.acknowledged.append(SOURCE_FILE)

    def on_no_operation(self):
        self.acknowledged.append(self.answered_oldest(PATH_START, PATH_PART)[0])
