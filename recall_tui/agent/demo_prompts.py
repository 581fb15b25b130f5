"""The demo's prompts. They are apart from its script, which loads the slow model library."""

PROMPTS = (
    "What do our notes in memories.json say about checkout incidents?",
    "Is anything failing in access.log right now?",
)
