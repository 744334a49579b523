// Package mcptest holds black-box tests of MCP tracing. The real SDKs are driven in internal/interop/mcp.
package mcptest
