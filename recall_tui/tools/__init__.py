"""What a tool is, and the tools with which a model reads an offloaded output."""
