"""A handle on one placement group."""

from __future__ import annotations

from typing import Any

from ._durations import Deadline, Duration, Seconds, duration_text
from ._errors import Conflict
from ._head import Head, path_to
from ._records import GroupInfo


class Group:
    """From `Client.create_group` or `Client.group`.

    Leaving its `with` block removes it, and cancels the tasks in it.
    """

    def __init__(self, head: Head, name: str) -> None:
        self.name = name
        self._head = head
        self._path = path_to("groups", name)

    def __repr__(self) -> str:
        return f"<schedd.Group {self.name}>"

    def __enter__(self) -> Group:
        return self

    def __exit__(self, *exception: object) -> None:
        # Held, so that the name and the resources are free after the block.
        self._head.call("DELETE", self._path, {"force": True}, hold=True)

    def info(self) -> GroupInfo:
        """The group as it is now."""
        return GroupInfo(self._head.call("GET", self._path))

    def wait(self, timeout: Seconds | None = None) -> GroupInfo:
        """The group once it is reserved. Raises Timeout, or Conflict if it is being removed."""
        deadline = Deadline(timeout)
        group = GroupInfo(self._head.wait(self._path, _is_past_staging, deadline))
        if group.state in ("retiring", "removed"):
            why = f": {group.reason}" if group.reason else ""
            raise Conflict(f"group {self.name} is {group.state}{why}")
        return group

    def remove(
        self,
        delay: Duration = 0,
        force: bool = False,
        wait: bool = False,
        timeout: Seconds | None = None,
    ) -> GroupInfo:
        """Removes it after `delay`. A group in use needs `force`, which cancels its tasks."""
        deadline = Deadline(timeout)
        query = {"delay": duration_text(delay, "delay"), "force": bool(force)}
        group = GroupInfo(self._head.call("DELETE", self._path, query))
        if not wait or group.state == "removed":
            return group
        later = self._head.wait(self._path, _is_gone_or_back, deadline, {"until": "removed"})
        if later["state"] != "removed":
            raise Conflict(f"group {self.name} was asked for again, and is {later['state']}")
        return GroupInfo(later)


def _is_past_staging(group: dict[str, Any]) -> bool:
    return bool(group["state"] != "staging")


def _is_gone_or_back(group: dict[str, Any]) -> bool:
    # A group on its way out has a reason that says so.
    return group["state"] in ("removed", "staging") or not group["reason"]
