"""Finds or makes the remote list that an activation names, and checks that it may be used."""

import re
from dataclasses import dataclass

from segment_pipeline.delivery.manifest import list_folder, manifest_document, manifests, retired_name
from segment_pipeline.delivery.retry import retrying
from segment_pipeline.delivery.tracked import Tools, tracking, untrack
from segment_pipeline.model.platform import ListKey, ListSpec, Platform, RemoteList
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.storage.documents import DAMAGED, ExpendableDocument, Versioned, slug
from segment_pipeline.storage.state import load_state
from segment_pipeline.storage.store import Store

_MARK = re.compile(r"Kept by Segment Pipeline \(state (\w+)\)\.")


def is_foreign(store: Store, remote: RemoteList) -> bool:
    found = _MARK.search(remote.description)
    return remote.claimable and found is not None and found[0] != _mark(store)


def _mark(store: Store) -> str:
    return f"Kept by Segment Pipeline (state {load_state(store).id})."


class _Name(Versioned):
    """The list that a name last led to, so that renaming it by hand does not start a second one."""

    list_id: str


@dataclass
class ListFinder:
    tools: Tools
    platform: Platform
    platform_type: str
    endpoint: str
    spec: ListSpec
    created: bool = False
    note: Problem | None = None

    def key(self, remote: RemoteList) -> ListKey:
        return self._key(remote.list_id)

    def find(self) -> RemoteList | None:
        name = self._document().load()
        list_id = name.list_id if name else self._recover_list_id()
        if list_id and self._is_tracked(list_id):
            try:
                if remote := retrying(self.tools.clock, lambda: self.platform.find(self.spec, list_id)):
                    return remote if name else self._remember(remote)
                self._mark_gone(list_id)
            except ProblemError as error:
                # The run that waited for it has failed for that, and this one asks for it again.
                if not error.has("list_refused"):
                    raise
        return self._remember(retrying(self.tools.clock, lambda: self.platform.find(self.spec)))

    def create(self) -> RemoteList:
        days = self.life_span_days(None)
        if self.tools.dry_run:
            self.created = True
            return RemoteList(list_id=self._document().name, life_span_days=days)

        def attempt() -> RemoteList:
            # Looking first finds a list that another run made, or an attempt whose reply was lost.
            if remote := self.platform.find(self.spec):
                return remote
            self.created = True
            return self.platform.create(self.spec, _mark(self.tools.store), days)

        with self.tools.store.lease(self._document().name):
            remote = retrying(self.tools.clock, attempt)
            self._remember(remote)
        return remote

    def check(self, remote: RemoteList, *, replace: bool, is_damaged: bool) -> None:
        settings, name = self.spec.settings, f"The list {self.spec.name} in account {self.spec.account}"
        if remote.identifier_type not in (None, settings.identifier_type):
            raise ProblemError.of(
                "wrong_list_type",
                f"{name} holds {remote.identifier_type}, not {settings.identifier_type}.",
                "Choose another `list_name`, or the list's `identifier_type`.",
            )
        if remote.closed and settings.mode != "remove":
            raise ProblemError.of(
                "list_closed",
                f"{name} is closed, so it takes no new members.",
                "Open it again in the platform's audience manager, or choose another `list_name`.",
            )
        if is_foreign(self.tools.store, remote) and not replace:
            raise ProblemError.of(
                "foreign_list",
                f"{name} is kept by another state, such as production's, or by one that was lost.",
                "Point `state:` at that state or choose another `list_name`. To take the list over and clear "
                "the members that this project never sent, run `segment-pipeline sync NAME --replace`.",
            )
        if replace and not (self.platform.traits.can_clear or is_damaged):
            raise ProblemError.of(
                "cannot_replace",
                "`--replace` needs Google's Data Manager API, which alone can clear a list safely.",
                "Use `api: data_manager` for this run, or deliver to a new `list_name`.",
            )

    def align(self, remote: RemoteList, *, replace: bool) -> None:
        """Give the list the life span that is stated and, if it is being replaced, this state's mark."""
        mark = _mark(self.tools.store)
        adopts = replace and mark not in remote.description
        description = f"{_MARK.sub('', remote.description).strip()} {mark}".strip() if adopts else None
        days = self.life_span_days(remote)
        new_days = None if remote.life_span_days in (None, days) else days
        if remote.claimable and (description or new_days) and not self.tools.dry_run:
            update = self.platform.update
            retrying(self.tools.clock, lambda: update(self.spec, remote.list_id, description, new_days))

    def life_span_days(self, remote: RemoteList | None) -> int:
        settings, traits = self.spec.settings, self.platform.traits
        existing = remote and remote.life_span_days
        if settings.membership_life_span and not (settings.mode == "remove" and existing):
            return min(settings.membership_life_span, traits.max_life_span_days)
        return existing or traits.life_span_days

    def is_own(self, remote: RemoteList) -> bool:
        """Whether this state made the list and has tracked it ever since."""
        if self.tools.store.read(retired_name(list_folder(self.key(remote)))):
            return False
        return self.created or _mark(self.tools.store) in remote.description

    def _recover_list_id(self) -> str | None:
        """The list that the name led to, where the name's own document is damaged or absent."""
        store, spec = self.tools.store, self.spec
        if store.read(self._document().name):
            choice = spec.settings.list_choice(self.platform_type)
            for each in manifests(store):
                is_here = each.key == self._key(each.key.list_id) and not each.gone
                is_chosen = each.spec.settings.list_choice(self.platform_type) == choice
                if is_here and is_chosen and each.spec.name == spec.name:
                    return each.key.list_id
        # Release 0.1.0 put Yahoo's settings in the document's name on every platform.
        earlier = self._document_for(spec.settings.list_choice("yahoo")).load()
        return earlier.list_id if earlier else None

    def _is_tracked(self, list_id: str) -> bool:
        try:
            return manifest_document(self.tools.store, self._key(list_id)).load() is not None
        except ProblemError as error:
            # The damage is reported, or mended, once the list's lease is held.
            if error.has(DAMAGED):
                return True
            raise

    def _mark_gone(self, list_id: str) -> None:
        try:
            with tracking(self.tools, self._key(list_id)) as tracked:
                if tracked and not tracked.manifest.gone:
                    tracked.manifest.gone = True
                    tracked.save()
        except ProblemError as error:
            if not error.has(DAMAGED):
                raise
            # The list holds no one any more, so there is nothing to mend.
            with self.tools.store.lease(folder := list_folder(self._key(list_id))):
                untrack(self.tools.store, folder)
        self.note = Problem(
            code="list_gone",
            severity="warning",
            reason=f"The list {self.spec.name} ({list_id}) was deleted on the platform, so it starts afresh.",
            fix="Point the campaigns that used it at the new list.",
        )

    def _remember(self, remote: RemoteList | None) -> RemoteList | None:
        if remote:
            self._document().update(lambda _: _Name(list_id=remote.list_id))
        return remote

    def _key(self, list_id: str) -> ListKey:
        return ListKey(
            platform=self.platform_type, endpoint=self.endpoint, account=self.spec.account, list_id=list_id
        )

    def _document(self) -> ExpendableDocument[_Name]:
        return self._document_for(self.spec.settings.list_choice(self.platform_type))

    def _document_for(self, choice: tuple[str, ...]) -> ExpendableDocument[_Name]:
        name = slug(self.platform_type, self.endpoint, *choice, self.spec.account, self.spec.name)
        return ExpendableDocument(self.tools.store, f"names/{name}.json", _Name)
