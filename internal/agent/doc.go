// Package agent groups the support for coding agents: the rules of the fix loop, and the tools offered over MCP.
package agent
