"""MCP front ends: a proxy that offloads another server's results, and a server of the store itself."""
