"""An app does mixed work, and in each round is killed at one system call, or sees it fail.

What it then holds must be what a model says: the state from before or from after, and the latter if the call returned.
"""

import ctypes
import errno
import itertools
import json
import mmap
import os
import random
import shutil
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from harness import APP, Case, build_shim

NONE, KILL, TEAR, FAIL_ONCE, FAIL_ALWAYS, FILL_DISK, LIE = range(7)
FAULTS = [(KILL, 0)] * 3 + [(TEAR, 0)] * 2 + [(FILL_DISK, errno.ENOSPC), (FAIL_ALWAYS, errno.EIO)]
FAULTS += [(FAIL_ONCE, code) for code in (errno.EIO, errno.EIO, errno.ENOSPC, errno.EINTR, errno.EMFILE)]
WRITES = ("put a 1x0", "WAL a 1x0", "DELETE a 1x0", "set a 1x0")


class Plan(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int) for name in ("calls", "chosen", "kind", "error"))


@dataclass
class Step:
    line: str
    # None stands for an item that goes.
    changes: dict = field(default_factory=dict)
    # These run with no fault.
    before: tuple = ()
    after: tuple = ()
    # Whether it is run again after a fault, as its documentation asks, and must then have happened.
    is_repeated: bool = False


def choose_step(generator, model, number, is_encrypted):
    def word():
        return f"{number}.{generator.randrange(99)}x{generator.choice((0, 90, 3000, 3000, 70_000))}"

    def having(prefix):
        return [key.split()[1] for key in model if key.startswith(prefix)]

    def putting(verb, kind, names, **rest):
        words = {name: word() for name in names}
        line = " ".join(f"{name} {word}" for name, word in words.items())
        return Step(f"{verb} {line}", {f"{kind} {name}": word for name, word in words.items()}, **rest)

    def removing(verb, kind, names):
        return Step(" ".join([verb, *names]), {f"{kind} {name}": None for name in names})

    some = generator.sample(["a", "b", "c", "d"], 3)
    steps = [putting(verb, "file", some[:1]) for verb in ("write", "pieces")]
    steps += [putting("many", "file", some), putting("cache", "file", [f"~{some[0]}"])]
    steps += [putting("set", "preference", some[:1]), putting("put", "field", some)]
    piece, grown = word(), f"file {some[0]}"
    steps += [Step(f"append {some[0]} {piece}", {grown: f"{model[grown]}+{piece}" if grown in model else piece})] * 3
    steps += [Step(f"both {some[0]} {piece}", {grown: piece, f"preference {some[0]}": piece})]
    steps += [putting("soon", "preference", some[:1])]
    # A commit whose sync failed can still come back from the WAL, until another takes its place.
    steps += [putting(mode, mode, some, after=(mode,)) for mode in ("DELETE", "WAL")]
    steps += [Step(f"vacuum {generator.choice(('DELETE', 'WAL'))}"), Step("rotate"), Step("reopen"), Step("backup")]
    steps += [Step("evict", {f"file {name}": None for name in having("file ~")})]
    steps += [Step("unlock", before=("lock",), is_repeated=True)]
    steps += [Step(verb, is_repeated=True) for verb in (("decrypt", "reseal") if is_encrypted else ("encrypt",))]
    steps += [putting("drop", "file", [f"new{number}"], after=("drain",))]
    for first, then in (("drop", "drain"), ("claim", "drain"), ("old", f"migrate new{number}")):
        arrival = putting(first, "file", [f"new{number}"])
        steps += [Step(then, arrival.changes, before=(arrival.line,), is_repeated=True)]
    if files := [name for name in having("file ") if name[0] != "~"]:
        moved = generator.choice(files)
        steps += [Step(f"move {moved} {some[0]}", {f"file {moved}": None, f"file {some[0]}": model[f"file {moved}"]})]
        steps += [removing("delete", "file", files[len(files) // 2 :])] * (len(files) // 3 + 1)
    if names := having("preference "):
        steps += [removing("unset", "preference", names[:2])]
    new = {"passphrase": f"p{number}"}
    if "passphrase" in model:
        steps += [Step(f"change p{number}", new), Step("unprotect", {"passphrase": None})]
    else:
        steps += [Step(f"protect p{number}", new)]
    return generator.choice(steps)


class MixedWorkTest(Case):
    ROUNDS = 120

    def setUp(self):
        super().setUp()
        self.shim, self.process = build_shim("fault_shim"), None
        self.plan_file = self.enterContext(tempfile.TemporaryFile())
        self.plan_file.truncate(ctypes.sizeof(Plan))
        self.plan = Plan.from_buffer(mmap.mmap(self.plan_file.fileno(), 0))
        # In memory, since a kill loses nothing that a sync would have saved.
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="work-", dir="/dev/shm")))
        self.addCleanup(self.stop)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
        self.process = None

    def ask(self, line):
        if not self.process:
            plan, pipe = self.plan_file.fileno(), subprocess.PIPE
            environment = {**os.environ, "LD_PRELOAD": str(self.shim), "FAULT_PLAN": str(plan)}
            command = [APP, "mixed", self.folder, "key.txt"]
            self.process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, env=environment, pass_fds=[plan], bufsize=0
            )
        self.process.stdin.write(line.encode() + b"\n")
        if answer := self.process.stdout.readline():
            return json.loads(answer)
        self.assertEqual(self.process.wait(), -9, line)
        self.stop()
        return {"error": "killed"}

    def do(self, line):
        answer = self.ask(line)
        self.assertNotIn("error", answer, line)
        return answer.get("state")

    def play(self, seed, rounds, faults):
        """Returns how the rounds ended. One counts only if its fault struck."""
        self.stop()
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        generator, model, lengths, outcomes, is_encrypted = random.Random(seed), self.do("look"), {}, Counter(), False
        number = 0
        while outcomes.total() < rounds:
            number += 1
            step = choose_step(generator, model, number, is_encrypted)
            verb = step.line.split()[0]
            for line in step.before:
                self.do(line)
            self.plan.calls, self.plan.chosen = 0, generator.randrange(lengths.get(verb, 30) + 1)
            self.plan.kind, self.plan.error = fault = generator.choice(faults)
            answer = self.ask(step.line)
            self.plan.kind = NONE
            context = (seed, number, step.line, fault, self.plan.chosen, answer)
            if self.plan.calls > self.plan.chosen:
                outcomes["killed" if self.process is None else "failed" if "error" in answer else "survived"] += 1
            else:
                self.assertNotIn("error", answer, context)
            if "error" not in answer:
                lengths[verb] = self.plan.calls
            # A refusal by the system must not pass for damage, a wrong key or an absence.
            # But in a plain database, SQLite itself says so of a failed read of a journal or a temporary file.
            if not (fault[1] == errno.EIO and "fields.db" in answer.get("message", "")):
                self.assertIn(answer.get("error"), (None, "killed", "io"), context)
            # The last resort on a full disk removes the bytes first, and its error asks for the call again.
            if verb == "delete" and fault[1] == errno.ENOSPC and "may have taken effect" in answer.get("message", ""):
                self.assertIn(self.ask(step.line).get("error"), (None, "notFound"), context)
            try:
                model = self.check(step, model, has_returned="error" not in answer)
            except AssertionError as error:
                error.add_note(f"after {context}")
                raise
            is_encrypted = {"encrypt": True, "decrypt": False}.get(verb, is_encrypted)
        return outcomes

    def check(self, step, old, has_returned):
        new = {key: value for key, value in {**old, **step.changes}.items() if value}
        for line in (*([step.line] if step.is_repeated and not has_returned else []), *step.after):
            self.do(line)
        passphrases = " ".join({state["passphrase"] for state in (old, new) if "passphrase" in state})
        state = self.do(f"look {passphrases}")
        if has_returned or step.is_repeated or state != old:
            self.assertEqual(state, new)
        if (self.folder / "backup").exists() or (step.line == "backup" and has_returned):
            kept = {key: value for key, value in state.items() if not key.startswith(("field ", "file ~"))}
            self.assertEqual(self.do(f"restore {passphrases}"), kept)
            shutil.rmtree(self.folder / "backup")
        return state

    def test_nothing_is_lost(self):
        # Each vault is a new one, so that a failure can be run again from its seed.
        seeds = range(0, self.ROUNDS, 250)
        outcomes = sum((self.play(seed, min(250, self.ROUNDS), FAULTS) for seed in seeds), Counter())
        self.assertGreater(min(outcomes["killed"], outcomes["failed"]), self.ROUNDS / 5, outcomes)
        print(f"\n{outcomes.total()} rounds: {dict(outcomes)}")

    def fail_each_call(self, line, before=(), after=()):
        for chosen in itertools.count():
            for other in before:
                self.do(other)
            self.plan.calls, self.plan.chosen, self.plan.kind, self.plan.error = 0, chosen, FAIL_ONCE, errno.EIO
            answer = self.ask(line)
            self.plan.kind = NONE
            self.assertIn(answer.get("error"), (None, "io"), (line, chosen, answer))
            for other in after:
                self.do(other)
            if self.plan.calls <= chosen:
                return

    def test_a_failed_call_is_not_taken_for_damage_or_for_an_earlier_lock(self):
        for line in WRITES:
            self.fail_each_call(line, before=("reopen", "lock", "unlock"))

    def test_a_failed_open_leaves_nothing_read_only(self):
        self.fail_each_call("reopen", before=("reopen",), after=WRITES)

    def test_it_notices_a_disk_that_drops_writes(self):
        with self.assertRaises(AssertionError):
            self.play(0, 20, [(LIE, 0)])
