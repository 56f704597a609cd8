"""Kinds of work that could mislead a duet or turns. The first argument picks one, and SCALE sizes it."""

import hashlib
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

SCALE, STEPS = float(os.environ["SCALE"]), 8
BLOCK = b"x" * int(15e6 * SCALE)
POOL, BACKGROUND = ThreadPoolExecutor(1), []


def loop(scale=SCALE):
    total = 0
    for number in range(int(4e5 * scale)):
        total += number * number % 7


def memory():
    for _ in range(8):
        BLOCK[1:].count(b"y", 0, 1)


def threads():
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(hashlib.md5, [BLOCK] * 2))


def waits():
    time.sleep(0.04 * SCALE)


def threads_and_waits():
    """Only the wait differs, and it begins just after a line."""
    time.sleep(0.03 * SCALE**2)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(hashlib.md5, [BLOCK[: 15 * 10**6]] * 2))


def short_waits():
    loop(1)
    time.sleep(0.008 * (SCALE - 1))


def loader():
    """A background thread's wait sets the pace."""
    if not step:
        BACKGROUND.extend(POOL.submit(time.sleep, 0.05 * SCALE) for _ in range(STEPS))
    BACKGROUND[step].result()
    hashlib.md5(BLOCK[: 15 * 10**6])


def timed():
    """The clock steers it, where no reading of the source can see."""
    exec(f"end = time.time() + {0.04 * SCALE}\nwhile time.time() < end: pass")


for step in range(STEPS):
    globals()[sys.argv[1]]()
    print("step", step)
