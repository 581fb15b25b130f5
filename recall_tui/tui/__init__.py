"""The Textual app. Each main screen has a package of its own; `widgets` holds what they share."""
