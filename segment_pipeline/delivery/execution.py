"""Carries out a plan: writes down the intent, sends, and records what happened."""

from dataclasses import dataclass

from segment_pipeline.delivery import owed, proof
from segment_pipeline.delivery.answers import INTERRUPTED, confirm
from segment_pipeline.delivery.ledger import NEVER_LISTED
from segment_pipeline.delivery.manifest import Delivery, OpenBatch, Planned, new_delivery_id
from segment_pipeline.delivery.plan import Plan, Step
from segment_pipeline.delivery.sending import Sender
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.model.platform import Platform
from segment_pipeline.model.problem import Problem, ProblemError, problems_of
from segment_pipeline.model.result import Result
from segment_pipeline.storage.workspace import parquet

_ONE_BATCH = 2**40


@dataclass
class Execution:
    tracked: TrackedList
    platform: Platform | None
    """None if it cannot be reached: everything is then written down, and sent when it can be."""
    result: Result
    run: str
    requests: str | None = None
    """The opt-outs and deletions to prove, if there is anything new to say of them."""
    may_add: bool = True
    resumes: bool = False
    """The adds come from the ledger, but the result has counted them as its members."""

    def carry_out(self, plan: Plan, delivery: Delivery | None = None) -> None:
        """A failure to send ends up in the result. The caller saves the manifest afterwards."""
        tracked, manifest = self.tracked, self.tracked.manifest
        for name, count in plan.counts.items():
            setattr(self.result, name, count)
        if tracked.tools.dry_run:
            return
        delivery = delivery or self.begin()
        manifest.repair_due = False
        manifest.has_repeats |= bool(plan.steps and manifest.files)
        queue = [(step, batches) for step in plan.steps if (batches := self._write_down(step, delivery))]
        has_removals = any(step.op != "add" for step in plan.steps)
        for batch in (batch for _, batches in queue for batch in batches):
            batch.relied_on = has_removals
        if queue and self.platform:
            self.prove()
            tracked.save()
            self._send(self.platform, queue)
        if has_removals or manifest.owed_removals:
            owed.recount(tracked)
        if self.requests or has_removals:
            self.prove()
        self.finish(delivery)

    def begin(self) -> Delivery:
        now = self.tracked.tools.clock.now()
        delivery = Delivery(id=new_delivery_id(), run=self.run, result=self.result, started_at=now)
        self.tracked.manifest.deliveries.append(delivery)
        self.result.delivery = delivery.id
        return delivery

    def finish(self, delivery: Delivery) -> None:
        manifest = self.tracked.manifest
        delivery.finished_at, delivery.through = self.tracked.tools.clock.now(), manifest.next_batch
        confirm(manifest)

    def _write_down(self, step: Step, delivery: Delivery) -> list[OpenBatch]:
        manifest, platform = self.tracked.manifest, self.platform
        if step.silent or manifest.gone:
            if step.op != "add":
                self._append(step, _ONE_BATCH)
                manifest.compact_at = self.tracked.tools.clock.now()
            return []
        if platform is None or manifest.waiting or (step.op == "add" and not self.may_add):
            self._append(step, _ONE_BATCH, void=True)
            manifest.repair_due = True
            return []
        size, first = platform.traits.batch_size, manifest.next_batch
        self._append(step, size)
        batches = [
            OpenBatch(
                number=first + at,
                op=step.op,
                members=min(size, step.rows - start),
                delivery=delivery.id,
                from_source=step.from_source,
            )
            for at, start in enumerate(range(0, step.rows, size))
        ]
        manifest.batches += batches
        return batches

    def _append(
        self,
        step: Step,
        batch_size: int,
        *,
        void: bool = False,
        refused: bool = False,
        never_listed: bool = False,
    ) -> None:
        manifest, now = self.tracked.manifest, self.tracked.now()
        planned = Planned(
            op=step.op,
            first_batch=manifest.next_batch,
            batch_size=batch_size,
            sent_at=now,
            expires_at=now + manifest.life_span_days * 86400,
            void=void,
            refused=refused,
            never_listed=never_listed,
        )
        self.tracked.ledger.append(step.path, step.rows, planned)

    def _send(self, platform: Platform, queue: list[tuple[Step, list[OpenBatch]]]) -> None:
        tracked, result = self.tracked, self.result
        tracked.tools.asked.add(tracked.manifest.key)
        sender = Sender(tracked, platform, total=sum(step.rows for step, _ in queue))
        refusals = [(step, sender.send(step, batches)) for step, batches in queue if not sender.error]
        for batch in (batch for _, batches in queue for batch in batches):
            if batch.number not in sender.attempted:
                batch.state, batch.deadline = "unsent", tracked.tools.clock.now()
        if sender.reasons or sender.removal_reasons:
            self._note_refusals(refusals, sender, first_batch=queue[0][1][0].number)
        if sender.error is None:
            return
        self._count_only_accepted(queue)
        tracked.manifest.repair_due = True
        if isinstance(sender.error, ProblemError) and sender.error.has("list_gone"):
            tracked.manifest.gone = True
        if isinstance(sender.error, Exception):
            result.report(*problems_of(sender.error))
        else:
            result.report(INTERRUPTED)
            self.finish(tracked.manifest.deliveries[-1])
            tracked.save()
            raise sender.error

    def _note_refusals(
        self, refusals: list[tuple[Step, list[int]]], sender: Sender, first_batch: int
    ) -> None:
        tracked, result, workspace = self.tracked, self.result, self.tracked.workspace
        counted = (each for step, each in refusals if self._are_members(step))
        refused = sum(map(len, counted))
        # A platform that refuses everyone has a quarrel with the run, not with the members.
        everyone = bool(refused) and refused == result.members
        for step, positions in refusals:
            if positions and not (everyone and step.from_source):
                rows = parquet(step.path, "file_row_number = true")
                chosen = f"SELECT unnest(string_split('{','.join(map(str, positions))}', ','))::BIGINT"
                query = f"SELECT * EXCLUDE (file_row_number) FROM {rows} WHERE file_row_number IN ({chosen})"
                refused_step = Step(step.op, *workspace.write("refused", query))
                tracked.manifest.has_repeats = True
                never_listed, others = self._split_by_history(refused_step, first_batch)
                if step.op != "add":
                    self._note_refused_removals(never_listed, others, list(sender.removal_reasons))
                    continue
                if never_listed.rows:
                    self._append(never_listed, _ONE_BATCH, refused=True, never_listed=True)
                if others.rows:
                    self._append(others, _ONE_BATCH, refused=True)
                if not self._are_members(step):
                    result.repaired -= len(positions)
        of_added = min(refused, result.added)
        result.added, result.resent = result.added - of_added, result.resent - (refused - of_added)
        result.refused += refused
        for reason, count in sender.reasons.most_common(10):
            result.report(
                Problem(
                    code="platform_refused",
                    severity="error" if everyone else "warning",
                    count=count,
                    reason=f"The platform refused {count:,} of the members: {reason.rstrip('.')}.",
                    fix="Correct those rows. "
                    + ("" if everyone else "They are sent again when they change."),
                )
            )

    def _split_by_history(self, step: Step, first_batch: int) -> tuple[Step, Step]:
        """The members who are known never to have been on the list before this run, and the others."""
        tracked, rows = self.tracked, parquet(step.path)
        may_be_listed = f"""(SELECT key FROM {tracked.ledger.rows()} SEMI JOIN {rows} USING (key)
            WHERE batch < {first_batch} GROUP BY key
            HAVING arg_max(void IS DISTINCT FROM {NEVER_LISTED}, batch))"""
        # A list that others have filled may hold anyone, and a suppression needs the platform's word.
        if not tracked.manifest.made_here or step.op not in ("add", "remove"):
            may_be_listed = f"(SELECT key FROM {rows})"
        never = tracked.workspace.write("never", f"FROM {rows} ANTI JOIN {may_be_listed} USING (key)")
        others = tracked.workspace.write("others", f"FROM {rows} SEMI JOIN {may_be_listed} USING (key)")
        return Step(step.op, *never), Step(step.op, *others)

    def _note_refused_removals(self, done: Step, left: Step, reasons: list[str]) -> None:
        """`done` are leavers who were never on the list, so nothing is owed for them."""
        self.result.removed -= done.rows + left.rows
        if done.rows:
            self._append(done, _ONE_BATCH)
        if left.rows:
            self._append(left, _ONE_BATCH, refused=True)
            self.result.report(owed.refused_problem(self.tracked.manifest, left.rows, reasons))

    def _count_only_accepted(self, queue: list[tuple[Step, list[OpenBatch]]]) -> None:
        result = self.result
        for step, batches in queue:
            lost = sum(batch.members for batch in batches if batch.request_id is None)
            of_adds = ("added", "resent") if self._are_members(step) else ("repaired",)
            for name in of_adds if step.op == "add" else ("removed",):
                taken = min(lost, getattr(result, name))
                setattr(result, name, getattr(result, name) - taken)
                lost -= taken

    def _are_members(self, step: Step) -> bool:
        """Whether the result counts a step's rows among its members, and not as repairs or removals."""
        return step.from_source or (self.resumes and step.op == "add")

    def prove(self) -> None:
        if self.requests or self.tracked.manifest.proof:
            last = self.tracked.ledger.last()
            proof.update(self.tracked, last, self.requests, reachable=self.platform is not None)
