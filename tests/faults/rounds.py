"""Strikes a busy server at random moments, and after each checks all that it had acknowledged.

kill: kill -9. power: a power cut. disk: the disk fails for a while, and the server must go on by itself.
"""

from __future__ import annotations

import argparse
import errno
import random
import time

from .bank import Bank
from .disk import Call
from .server import Server

FAULTS: list[tuple[int, Call]] = [
    (errno.ENOSPC, "write"),
    (errno.EIO, "write"),
    (errno.EIO, "sync"),
    (errno.EIO, "drop"),
]
FAULTY_PATHS = ["/", "/", ".log", ".sst", "MANIFEST", "/spill/", "/views", "/views"]
# A full disk, a failing one, and a transaction from before it was mended.
DISK_ERRORS = frozenset({"53100", "58030", "40001"})


def restart(server: Server, mode: str, dice: random.Random) -> None:
    def die() -> None:
        server.kill()
        if mode != "kill":
            server.disk.cut_power(dice.choice([dice, None]))

    die()
    if dice.random() < 0.1:
        server.launch()
        time.sleep(dice.uniform(0, 0.15))
        die()
    server.start("--workers", str(dice.randint(1, 3)), "--inline-rows", dice.choice(["0", "128"]))


def play(server: Server, mode: str, rounds: int, seed: int) -> Bank:
    dice = random.Random(seed)
    server.start()
    bank = Bank(server, dice, DISK_ERRORS if mode == "disk" else frozenset())
    for number in range(1, rounds + 1):
        with bank.at_work():
            time.sleep(dice.uniform(0.02, 0.8))
            if mode == "disk":
                server.disk.fail(*dice.choice(FAULTS), dice.choice(FAULTY_PATHS))
                time.sleep(dice.uniform(0.01, 0.4))
                server.disk.mend()
                server.await_writes()
                time.sleep(dice.uniform(0, 0.2))
            assert server.is_running(), "the server has died by itself"
            if mode != "disk":
                server.kill()
        if mode == "disk":
            # A flush that met the fault may be reported only now.
            server.await_writes()
        if mode != "disk" or dice.random() < 0.5:
            restart(server, mode, dice)
        bank.check()
        if number % 50 == 0:
            print(f"{number} rounds", flush=True)
    bank.finish()
    assert mode == "disk" or not server.faults(), "the server has logged a fault"
    return bank


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.faults.rounds", description=__doc__)
    parser.add_argument("mode", choices=["kill", "power", "disk"])
    parser.add_argument("--binary", required=True)
    parser.add_argument("--rounds", type=int, required=True)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    started = time.monotonic()
    with Server(options.binary, has_faulty_disk=options.mode != "kill") as server:
        bank = play(server, options.mode, options.rounds, options.seed)
    counts = ", ".join(f"{count} {what}" for what, count in sorted((bank.tally + bank.witness.tally).items()))
    print(f"{options.mode}: {options.rounds} rounds passed in {time.monotonic() - started:.0f} s: {counts}")


if __name__ == "__main__":
    main()
