"""A shop that delivers to the worst platform, and whose commands can be stopped at any write or send."""

import errno
from contextlib import contextmanager, suppress
from copy import copy

from segment_pipeline.storage.folder import FolderStore
from segment_pipeline_tests.delivery.worst_platform import WorstPlatform
from segment_pipeline_tests.projects import Shop


class Killed(BaseException):
    """The process is dead, so nothing that its handlers try has any effect."""


STOPS = {"kill": Killed, "ctrl_c": KeyboardInterrupt, "disk_full": lambda: OSError(errno.ENOSPC, "Full")}


class Fuse:
    """Is asked before and after everything that lasts."""

    def __init__(self):
        self.blows, self.stop, self.has_blown = None, "kill", False

    @contextmanager
    def step(self):
        self._check()
        yield
        self._check()

    def _check(self):
        if self.blows and (self.stop == "kill" if self.has_blown else self.blows()):
            self.has_blown = True
            raise STOPS[self.stop]()


class FusedStore(FolderStore):
    def __init__(self, root, fuse):
        super().__init__(root, private=True)
        self.fuse = fuse

    def put(self, *arguments):
        with self.fuse.step():
            super().put(*arguments)

    def swap(self, *arguments):
        with self.fuse.step():
            return super().swap(*arguments)

    def delete(self, *arguments):
        with self.fuse.step():
            super().delete(*arguments)


class Rig(Shop):
    def __init__(self, folder):
        super().__init__(folder)
        self.fuse = Fuse()
        self.platform = WorstPlatform(self.clock, self.fuse)
        self.platforms = {"ads": self.platform}
        # Too little for a second thread, which keeps the order of rows the same from run to run.
        self.config["memory_mb"] = 300

    @contextmanager
    def project(self):
        with super().project() as project:
            project.store = FusedStore(self.folder / ".state", self.fuse)
            yield project

    @contextmanager
    def stopping(self, when, stop="kill"):
        """Stop the command at the first write or send at which `when()` holds."""
        self.fuse.blows, self.fuse.stop, self.fuse.has_blown = when, stop, False
        try:
            with suppress(Killed, KeyboardInterrupt):
                yield
        except OSError as error:
            assert error.errno == errno.ENOSPC
        finally:
            self.fuse.blows = None

    @contextmanager
    def wrong_clock(self, days):
        """Only our machine's clock is wrong. The platform keeps the right time."""
        right, self.clock = self.clock, copy(self.clock)
        self.clock.advance(days=days)
        try:
            yield
        finally:
            self.clock = right

    def proof(self):
        """The rows of `suppression_result`, which is made with its first row."""
        is_written = any((self.folder / "warehouse").rglob("suppression_result.*"))
        return self.rows("shop_wh.suppression_result") if is_written else []

    def source(self, *people, name="members", **settings):
        """Feed the list, as a mirror unless told. Each person is "ID EMAIL_NAME [PHONE]"."""
        rows = [[key, f"{email}@example.com", "".join(rest)] for key, email, *rest in map(str.split, people)]
        if name not in self.config.get("activations", {}):
            settings = {"list_name": "list", "mode": "mirror", **settings}
        self.activation(name, "ID,email,phone", rows, **settings)

    def sync_after(self, **span):
        """Let time pass, sync, and give the requests that were sent."""
        self.clock.advance(**span)
        with self.watching() as sent:
            self.sync()
        return sent

    def sync_and_die(self):
        """Kill a sync as soon as the platform has taken a request."""
        before = len(self.platform.requests)
        with self.stopping(lambda: len(self.platform.requests) > before):
            self.sync()
        assert self.fuse.has_blown

    def converge(self):
        """Three syncs, each left to be answered. Gives what the list then holds."""
        for _ in range(3):
            self.sync()
            self.clock.advance(hours=49)
        return self.platform.held()

    @contextmanager
    def watching(self):
        """A list that is filled with the requests that were sent meanwhile."""
        start, sent = len(self.platform.requests), []
        yield sent
        sent += self.platform.requests[start:]

    def in_state(self, identifiers):
        """Those whose digest is in any file of the state, as bytes or as hex."""
        state = b"".join(file.read_bytes() for file in (self.folder / ".state").rglob("*") if file.is_file())
        return {each for each in identifiers if each[1:] in state or each[1:].hex().encode() in state}
