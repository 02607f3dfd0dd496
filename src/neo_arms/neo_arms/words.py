"""The words in an arm's status that other programs act on, and that its writers therefore share."""

# Within `reason`, which a policy node's own reason may quote.
FORCED = "an external force"
LAGGING = "from its command"
CANNOT_FOLLOW = "cannot follow"
HALTED = "program is not running"
JUMPED = "jumped"
NOT_A_NUMBER = "target is NaN"
RELEASED = "the dead-man is released"
ON_REQUEST = "disabled on request"
STUCK_SHUT = "does not open"
AT_HOME = "at home"
# The start of `limited`.
HELD_BACK = "held back by "
