"""The workers that a run holds on Ray, and which of them takes which work."""

import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import ray

from benchmarks.execution.cluster import rooms
from benchmarks.execution.worker import Worker
from benchmarks.graph.goal import Work
from benchmarks.graph.machine import Machine
from benchmarks.graph.needs import Needs

PLACING_SECONDS = 3
"""A worker that Ray has not placed by then is taken to wait for what idle ones hold."""
IDLE_SECONDS = 300
RemoteWorker = ray.remote(Worker)


class Hired:
    def __init__(self, size: Needs, slots: int, plug_ins: Mapping[str, Path]) -> None:
        self.size, self.slots, self.name = size, slots, uuid.uuid4().hex
        asked = {"num_cpus": size.cpus, "num_gpus": size.gpus, "memory": size.memory}
        self.actor = RemoteWorker.options(name=self.name, **asked).remote(
            size.cpus // slots, bool(size.gpus), plug_ins, Path.cwd()
        )
        self.last: Work | None = None
        self.call()

    def call(self) -> None:
        self.answer: Any = self.actor.answer.remote()
        self.since = time.monotonic()

    @property
    def waited(self) -> float:
        return time.monotonic() - self.since


class Workers:
    def __init__(self, machine: Machine, plug_ins: Mapping[str, Path]) -> None:
        self.plug_ins, self.free = plug_ins, list[Hired]()
        self.unplaced: list[Hired] = []
        """Those that work is waiting for."""
        gpus, nodes = int(machine.device == "cuda"), rooms().values()
        each = [n.memory // (n.gpus or max(1, n.cpus // machine.threads)) for n in nodes]
        # A slot's whole share, so that one worker suits stages of many sizes.
        self.share = Needs(machine.threads, gpus, min(each))
        self.most_memory = max(node.memory for node in nodes)

    def assign(self, queue: Sequence[Work]) -> list[tuple[Work, Hired]]:
        """Pairs work with workers that are ready, and hires for the rest."""
        self._hear_answers()
        spare, pairs, self.unplaced = list(self.free), [], []
        for work in queue:
            # A machine that an estimate exceeds still tries the stage, with nothing beside it.
            needs = work.needs._replace(memory=min(work.needs.memory, self.most_memory))
            if able := [w for w in spare if w.slots == work.slots and needs.fit_in(w.size)]:
                worker = min(able, key=lambda w: (bool(w.answer), not work.follows(w.last)))
                spare.remove(worker)
            else:
                self.free.append(
                    worker := Hired(self._size(needs, work), work.slots, self.plug_ins)
                )
            if worker.answer:
                self.unplaced.append(worker)
            else:
                self.free.remove(worker)
                worker.last = work
                pairs.append((work, worker))
        crowded = any(worker.waited > PLACING_SECONDS for worker in self.unplaced)
        for worker in spare:
            if crowded or worker.waited > IDLE_SECONDS:
                self.free.remove(worker)
                ray.kill(worker.actor)
        return pairs

    def release(self, worker: Hired) -> None:
        worker.since = time.monotonic()
        self.free.append(worker)

    def dismiss(self, worker: Hired) -> None:
        """After a failure. The idle ones may have died with it, so they must answer again."""
        ray.kill(worker.actor)
        for other in self.free:
            other.call()

    def _size(self, needs: Needs, work: Work) -> Needs:
        share = self.share.times(work.slots)
        return Needs.largest([needs, share]) if needs.gpus == share.gpus else needs

    def _hear_answers(self) -> None:
        asked = {worker.answer: worker for worker in self.free if worker.answer}
        for answer in ray.wait(list(asked), num_returns=len(asked), timeout=0)[0] if asked else ():
            (worker := asked[answer]).answer = None
            try:
                ray.get(answer)
            except ray.exceptions.RayError:
                # One that never started stays, so that its work fails and nothing loops for ever.
                if worker.last:
                    self.free.remove(worker)
