"""Runs stages on long-lived Ray actors.

They are actors and not tasks because Ray ends a task's process after each use of a GPU. An actor
keeps its libraries loaded, and a generator too from one shard to the next.
"""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import ray
from rich.console import Console

from benchmarks.engine.cluster import node_resources
from benchmarks.engine.execute import Ended
from benchmarks.engine.failures import Failure
from benchmarks.engine.graph import Stage
from benchmarks.engine.machine import Machine, Resources
from benchmarks.engine.shipping import JobPacker
from benchmarks.engine.worker import Worker

TICK_SECONDS = 0.05
PENDING_SECONDS = 3
"""If a new actor is still pending after this long, stop idle actors to free their resources."""
NOTICE_SECONDS = 30
"""If it is still pending after this long, tell the user what it is waiting for."""
IDLE_SECONDS = 300
MOST_ATTEMPTS = 4
"""For a stage whose worker dies. A stage that raises an error would only raise it again."""
RemoteWorker = ray.remote(Worker)


class WorkerHandle:
    """An actor, with the resources that it holds."""

    def __init__(self, size: Resources, replicas: int, plug_ins: Mapping[str, Path]) -> None:
        self.size, self.replicas = size, replicas
        remote = RemoteWorker.options(num_cpus=size.cpus, num_gpus=size.gpus, memory=size.memory)
        self.actor = remote.remote(size.cpus // replicas, bool(size.gpus), plug_ins, Path.cwd())
        self.last_stage: Stage | None = None
        self.ping()

    def ping(self) -> None:
        """It gets no stage until it has answered, which shows that it is placed and alive."""
        self.pending: Any = self.actor.ping.remote()
        self.since = time.monotonic()

    @property
    def waited(self) -> float:
        return time.monotonic() - self.since

    def has_models_of(self, stage: Stage) -> bool:
        return bool(self.last_stage and self.last_stage.inputs == stage.inputs)


class RayExecutor:
    def __init__(
        self, machine: Machine, packer: JobPacker, plug_ins: Mapping[str, Path], console: Console
    ) -> None:
        self.slots, self.packer = machine.slots, packer
        self.plug_ins, self.console = plug_ins, console
        self.queue: list[Stage] = []
        self.idle: list[WorkerHandle] = []
        self.calls: dict[Any, tuple[Stage, WorkerHandle]] = {}
        self.deaths = Counter[Stage]()
        self.announced: set[Resources] = set()
        nodes = node_resources().values()
        memory = min(n.memory // (n.gpus or max(1, n.cpus // machine.threads)) for n in nodes)
        # A worker takes a slot's whole share, so that it suits stages of many sizes.
        self.share = Resources(machine.threads, int(machine.device == "cuda"), memory)
        self.most_memory = max(node.memory for node in nodes)

    def advance(self, started: Sequence[Stage], on_progress: Callable[[], None]) -> list[Ended]:
        self.queue += started
        self._collect_pings()
        self._dispatch()
        on_progress()
        if not self.calls:
            time.sleep(TICK_SECONDS)
            return []
        ready, _ = ray.wait(list(self.calls), timeout=TICK_SECONDS)
        return [ended for call in ready if (ended := self._collect(call))]

    def _dispatch(self) -> None:
        """Gives queued stages to workers that are ready, and starts workers for the rest."""
        spare, pending = list(self.idle), []
        for stage in list(self.queue):
            worker = self._worker_for(stage, spare)
            if worker.pending:
                pending.append(worker)
                continue
            self.queue.remove(stage)
            self.idle.remove(worker)
            worker.last_stage = stage
            self.calls[worker.actor.run.remote(self.packer.pack(stage.job))] = (stage, worker)
        is_crowded = any(worker.waited > PENDING_SECONDS for worker in pending)
        for worker in spare:
            if is_crowded or worker.waited > IDLE_SECONDS:
                self.idle.remove(worker)
                ray.kill(worker.actor)
        for worker in pending:
            if worker.waited > NOTICE_SECONDS and worker.size not in self.announced:
                self.announced.add(worker.size)
                self.console.print(f"Waiting for a node with {worker.size} free.", style="yellow")

    def _worker_for(self, stage: Stage, spare: list[WorkerHandle]) -> WorkerHandle:
        """Takes the best of the `spare` workers that are large enough, or else starts one."""
        job = stage.job
        # A stage whose estimate exceeds every node is still tried, with a node to itself.
        needs = job.needs._replace(memory=min(job.needs.memory, self.most_memory))
        if able := [w for w in spare if w.replicas == job.replicas and needs.fit_in(w.size)]:
            worker = min(able, key=lambda w: (bool(w.pending), not w.has_models_of(stage)))
            spare.remove(worker)
            return worker
        if needs.gpus == (share := self.share.times(job.replicas)).gpus:
            needs = Resources(*map(max, needs, share, strict=True))
        self.idle.append(WorkerHandle(needs, job.replicas, self.plug_ins))
        return self.idle[-1]

    def _collect(self, call: Any) -> Ended | None:
        """None if its worker died, and the stage is queued again."""
        stage, worker = self.calls.pop(call)
        try:
            failure: Failure | None = ray.get(call)
        except ray.exceptions.RayError as error:
            self._stop(worker)
            return self._after_death(stage, error)
        if failure:
            self._stop(worker)  # Some errors, such as CUDA's, outlast the stage.
        else:
            worker.since = time.monotonic()
            self.idle.append(worker)
        return stage, failure

    def _after_death(self, stage: Stage, error: BaseException) -> Ended | None:
        failure = Failure.of(str(error))
        if getattr(error, "actor_init_failed", False):  # It would only fail to start again.
            return stage, failure._replace(cause=f"its worker could not start ({failure.cause})")
        self.deaths[stage] += 1
        if self.deaths[stage] == MOST_ATTEMPTS:
            cause = f"its worker died {MOST_ATTEMPTS} times, perhaps for lack of memory"
            return stage, failure._replace(cause=cause)
        self.console.print(f"A worker died in {stage.label}. Trying again.", style="yellow")
        self.queue.insert(0, stage)
        return None

    def _stop(self, worker: WorkerHandle) -> None:
        ray.kill(worker.actor)
        for other in self.idle:  # They may have died with it.
            other.ping()

    def _collect_pings(self) -> None:
        pinged = {worker.pending: worker for worker in self.idle if worker.pending}
        if not pinged:
            return
        for answer in ray.wait(list(pinged), num_returns=len(pinged), timeout=0)[0]:
            worker = pinged[answer]
            worker.pending = None
            try:
                ray.get(answer)
            except ray.exceptions.RayError:
                # One that never started stays, so that its stage fails and nothing loops for ever.
                if worker.last_stage:
                    self.idle.remove(worker)
