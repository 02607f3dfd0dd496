"""Keeps episodes whose actions are in two orders out of one dataset."""

from typing import Any

from neo_core.errors import NeoError
from neo_data.layout import Layout, read_json
from neo_observe import state

# In the record, where the command lists the joints in another order than the action does.
REORDERED = "actions_reordered"


def check_action_order(dataset: Layout, episode: int) -> None:
    """Release 0.1.0 stored commanded joints in the command's order, under the measured names."""
    record = read_json(dataset.record(episode))
    hands = record.get("rig", {}).get("hands", {}).values()
    if not record.get(REORDERED) and any(map(_is_reordered, hands)):
        raise NeoError(
            f"{dataset.root} holds its actions in the order of its rig's command.joint_states, "
            "under the names of other joints; convert all its bags to a new dataset"
        )


def _is_reordered(hand: dict[str, Any]) -> bool:
    sent = (hand.get("command") or {}).get("joint_states")
    return bool(sent and state.command_order(hand["joint_states"]["names"], sent["names"]))
