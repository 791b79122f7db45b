// Package agent groups the support for coding agents: the rules of the fix loop, the workspace in which its agent
// runs, and the tools offered over MCP.
package agent
