"""The Workbench screen: write jq against one output."""
