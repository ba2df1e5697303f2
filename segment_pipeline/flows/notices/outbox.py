"""Emails wait in the state until the mail server has taken them."""

from __future__ import annotations

import logging
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from segment_pipeline.config.schema import Smtp
from segment_pipeline.flows.notices.notice import Notice
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.project import Project
from segment_pipeline.storage.documents import Document, ScratchDocument, Versioned, slug
from segment_pipeline.storage.store import BusyError, ConflictError

if TYPE_CHECKING:
    import smtplib

_WAITING = "outbox/"
_SAVED = "mail/"
_PAUSE = timedelta(minutes=5)
_GIVE_UP_ON_RECIPIENTS_AFTER = timedelta(days=3)


class _Email(Versioned):
    message: str
    recipients: list[str]
    """Those who have yet to get it."""
    first_refused_at: datetime | None = None
    refused_at: datetime | None = None
    reply_code: int | None = None


class _Outage(Versioned):
    at: datetime
    problem: Problem
    timed_out: bool


class Outbox:
    def __init__(self, project: Project) -> None:
        self._config, self._store, self._clock = project.config, project.store, project.clock
        self._outage = ScratchDocument(project.store, "outage.json", _Outage)

    def add(self, notice: Notice, recipients: Sequence[str]) -> None:
        """With no mail server or no one to send it to, it is saved as a file."""
        from segment_pipeline.flows.notices.message import compose

        now = self._clock.now()
        name = f"{_WAITING}{now:%Y%m%dT%H%M%S}-{slug(notice.name, uuid.uuid4().hex[:4])}.json"
        email = _Email(message=compose(self._config, notice, recipients, now), recipients=list(recipients))
        if self._config.notifications.smtp and recipients:
            Document(self._store, name, _Email).save(email)
        else:
            self._save_as_file(name, email)

    def send(self, *, retry: bool) -> None:
        """A server that has just failed is left alone, unless this is a `retry` and it fails quickly."""
        tried: set[str] = set()
        # Looking again after letting go finds what others added while they could not have the lease.
        while (names := [name for name in self._names() if name not in tried]) and not self._paused(retry):
            tried.update(names)
            try:
                with self._store.lease(_WAITING, wait=False):
                    if not self._send(names):
                        return
            except BusyError:
                return

    def problems(self) -> list[Problem]:
        """Why emails are waiting, if any is."""
        if not (names := self._names()):
            return []
        waiting = f"Emails waiting in {self._store.location}/{_WAITING}: {len(names):,}."
        cause, fix = "", "The next run sends them."
        if outage := self._outage.load():
            cause, fix = outage.problem.reason, f"{outage.problem.fix} They are sent once it works."
        elif (oldest := ScratchDocument(self._store, names[0], _Email).load()) and oldest.reply_code:
            cause = f"The mail server refused a recipient or the message (reply {oldest.reply_code})."
            fix = "Check the addresses under `notifications.to` and `notify`."
        reason = f"{waiting} {cause}".strip()
        return [Problem(code="mail_waiting", severity="warning", count=len(names), reason=reason, fix=fix)]

    def _names(self) -> list[str]:
        return [entry.name for entry in self._store.entries(_WAITING) if entry.name.endswith(".json")]

    def _paused(self, retry: bool) -> bool:
        outage = self._outage.load()
        return outage is not None and self._is_recent(outage.at) and (outage.timed_out or not retry)

    def _is_recent(self, moment: datetime | None) -> bool:
        return moment is not None and moment <= self._clock.now() < moment + _PAUSE

    def _send(self, names: Sequence[str]) -> bool:
        """Gives whether the server is still worth trying."""
        due = []
        for document in (Document(self._store, name, _Email) for name in names):
            # One that is damaged stays for a person to see, and holds up no other.
            with suppress(ProblemError):
                if (email := document.load()) and not self._is_recent(email.refused_at):
                    due.append((document, email))
        if smtp := self._config.notifications.smtp:
            return not due or self._send_through(smtp, due)
        for document, email in due:
            self._save_as_file(document.name, email)
        return True

    def _send_through(self, smtp: Smtp, due: Sequence[tuple[Document[_Email], _Email]]) -> bool:
        from segment_pipeline.flows.notices import mail_server

        started = time.monotonic()
        try:
            with mail_server.connected(smtp) as server:
                for document, email in due:
                    self._hand_over(server, smtp, document, email)
                    started = time.monotonic()
        except ProblemError as error:
            timed_out = time.monotonic() - started >= mail_server.TIMEOUT_SECONDS / 2
            outage = _Outage(at=self._clock.now(), problem=error.problems[0], timed_out=timed_out)
            self._outage.update(lambda _: outage)
            logging.getLogger(__name__).warning("%s Emails wait in the outbox.", outage.problem.reason)
            return False
        self._store.delete(self._outage.name)
        return True

    def _hand_over(self, server: smtplib.SMTP, smtp: Smtp, document: Document[_Email], email: _Email) -> None:
        from segment_pipeline.flows.notices import mail_server
        from segment_pipeline.flows.notices.message import sender_of

        sender, now = sender_of(self._config.notifications).addr_spec, self._clock.now()
        if not (refused := mail_server.send(server, smtp, sender, email.recipients, email.message)):
            self._store.delete(document.name)
            return
        email.recipients, email.reply_code = list(refused), max(refused.values())
        email.first_refused_at, email.refused_at = email.first_refused_at or now, now
        if now - email.first_refused_at < _GIVE_UP_ON_RECIPIENTS_AFTER:
            document.save(email)
        else:
            self._save_as_file(document.name, email)

    def _save_as_file(self, name: str, email: _Email) -> None:
        with suppress(ConflictError):
            self._store.swap(f"{_SAVED}{PurePosixPath(name).stem}.eml", email.message.encode(), None)
        self._store.delete(name)
