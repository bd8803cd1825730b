"""Treats its terminal as an editor does: raw keys, resizing, and suspending itself on `z`."""

import os
import signal
import termios
import tty


def say(text):
    os.write(1, f"<{text}>\r\n".encode())


cooked = termios.tcgetattr(0)
signal.signal(signal.SIGWINCH, lambda *_: say(f"{os.get_terminal_size().columns} columns"))
tty.setraw(0)
say("ready")
while (key := os.read(0, 1)) != b"q":
    if key == b"z":
        termios.tcsetattr(0, termios.TCSADRAIN, cooked)
        os.kill(0, signal.SIGTSTP)
        tty.setraw(0)
    say(f"key {key[0]}")
termios.tcsetattr(0, termios.TCSADRAIN, cooked)
