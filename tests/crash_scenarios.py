"""Scenarios that fork or change their process's limits, which a test run's own process must not do.

Run as `python -m tests.crash_scenarios NAME FOLDER`; it prints what it saw as JSON.
"""

import json
import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks import crashes
from benchmarks.crashes import fork, is_intact
from recall_tui import Client, RecallError
from recall_tui.store import Store

PROCESSES = multiprocessing.get_context("fork")
PATIENCE = 60
NOBODY = 65534


def failure(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except RecallError as error:
        return {"type": type(error).__name__, "code": error.code, "message": str(error)}
    return None


def contents(folder, agent_id):
    store = Store(folder)
    texts = [store.turns.text(turn) for turn in store.turns.between(store.sessions.resolve(agent_id).key)]
    store.close()
    return texts


def kills(_folder):
    return crashes.run(kills=20)


def stale_writer(folder):
    ours, theirs = PROCESSES.Pipe()

    def stall():
        with Client(local_dir=folder, agent=True) as client, client.resume("a") as agent:
            theirs.send(agent.record_turn("user", "first").seq)
            theirs.recv()
            theirs.send(
                [
                    failure(agent.record_turn, "user", "stale"),
                    failure(agent.update_working_state, goal="stale"),
                    failure(agent.begin_action, "pay", "external"),
                ]
            )

    stale = fork(stall)
    theirs.close()
    ours.recv()
    with Client(local_dir=folder, agent=True) as client:
        rival = failure(client.resume, "a")
        for lock in (folder / "locks").iterdir():
            lock.unlink()
        client.resume("a").record_turn("user", "second")
        ours.send("go on")
        writes = ours.recv()
    stale.join()
    return {"rival": rival, "writes": writes, "turns": contents(folder, "a")}


def orphan(folder):
    ours, theirs = PROCESSES.Pipe()

    def fork_and_die():
        ours.close()
        agent = Client(local_dir=folder, agent=True).resume("a")
        if os.fork() == 0:
            theirs.send(failure(agent.record_turn, "user", "from the child"))
            theirs.poll(PATIENCE)
            os._exit(0)
        signal.pause()

    writer = fork(fork_and_die)
    theirs.close()
    child_write = ours.recv()
    with Client(local_dir=folder, agent=True) as client:
        while_alive = failure(client.resume, "a")
        writer.kill()
        writer.join()
        after_death = failure(client.resume, "a")
    ours.send("finish")
    return {"child_write": child_write, "while_alive": while_alive, "after_death": after_death}


def crowd(folder):
    """Eight writers and a reader open a store that does not exist yet, all at one moment."""
    start = PROCESSES.Barrier(9, timeout=PATIENCE)
    finished = PROCESSES.Event()

    def write(name):
        start.wait()
        with Client(local_dir=folder, agent=True) as client, client.resume(name) as agent:
            for number in range(50):
                agent.record_turn("user", f"{name} {number}")
                if number % 10 == 0:
                    agent.end_action(agent.begin_action("pay", "external").seq, "done")
                    agent.update_working_state(step=number)
                    agent.refresh()

    def read():
        start.wait()
        store = Store(folder)
        while not finished.is_set():
            with store.frozen():
                assert all(len(store.turns.between(s.key)) == s.turns for s in store.sessions.all())

    reader = fork(read)
    writers = [fork(write, f"w{number}") for number in range(8)]
    for writer in writers:
        writer.join()
    finished.set()
    reader.join()
    return {
        "exits": [process.exitcode for process in (reader, *writers)],
        "turns": [contents(folder, f"w{number}") for number in range(8)],
        "intact": is_intact(folder),
    }


def full_disk(folder):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    chance, stored = random.Random(1), []
    with Client(local_dir=folder, agent=True) as client, client.resume("a") as agent:
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, usual[1]))
        while not (error := failure(agent.record_turn, "tool", text := chance.randbytes(20_000).hex())):
            stored.append(text)
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        agent.record_turn("user", "there is room again")
    kept = contents(folder, "a") == [*stored, "there is room again"]
    return {"error": error, "stored": len(stored), "kept": kept, "intact": is_intact(folder)}


def read_only(_folder):
    def write(folder):
        with Client(local_dir=folder, agent=True) as client:
            client.resume("a").record_turn("user", "hello")

    with tempfile.TemporaryDirectory() as scratch:  # pytest's folders are closed to other users.
        folder, user = Path(scratch), os.geteuid()
        os.environ["RECALL_TUI_CONFIG_DIR"] = scratch
        write(folder)
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o555 if path.is_dir() else 0o444)
        os.seteuid(user or NOBODY)  # Permissions do not bind root.
        error = failure(write, folder)
        os.seteuid(user)
    return error


def killed_newer_version(folder):
    def upgrade():
        store = Store(folder)
        store._db.rows("PRAGMA user_version = 999")
        os.kill(os.getpid(), signal.SIGKILL)

    def files():
        return [(folder / name).read_bytes() for name in ("recall.db", "recall.db-wal") if (folder / name).exists()]

    fork(upgrade).join()
    before = files()
    return {"error": failure(Store, folder), "files": len(before), "untouched": files() == before}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]))))
