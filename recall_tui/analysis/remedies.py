"""What to do about each kind of finding, and about each cause of a cache break."""

REMEDIES = {
    "large_result": "Ask for less (a line range, a filter, the tail), or offload the result and query it.",
    "reread": "Tell the agent to use what it has already read, and after an edit to read only the changed lines.",
    "refetched": "Say what a compaction must keep, or offload the result so that the part needed can be queried.",
    "repeated_failure": "Fix the cause, or put the call that works in the agent's instructions.",
}

CAUSES = {  # How a title ends, and the remedy.
    "idle": ("after idle time", "Compact or start afresh before a long break, or use a longer cache lifetime."),
    "model": ("on a change of model", "Each model has its own cache. Switch early, or give the task to a subagent."),
    "compaction": ("at a microcompaction", "Compact rarely and in large steps: each rewrites what follows the change."),
    "rewind": ("when earlier turns changed", "Rewind or edit near the end: all after the change is paid for again."),
    "system": (
        "when the system prompt changed",
        "Keep it fixed. Put what varies, such as the time, in a later message.",
    ),
    "tools": (
        "when the tools changed",
        "Connect all servers before the first call, and keep the tools and their order.",
    ),
    "instructions": ("when instructions or skills changed", "Edit them between sessions, or say it in a message."),
    "provider": (
        "though the prompt only grew",
        "Keep parameters such as thinking and tool choice fixed. The provider may also have evicted it.",
    ),
    "prefix": (
        "with no cause in the log",
        "Keep the system prompt, tools and settings fixed in a session. The provider may also have evicted it.",
    ),
}
