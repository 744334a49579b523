// Package mcp tests agenttrace against the official MCP SDK, mcp-go and the protocol's reference server.
//
// The reference server needs Node.js. In this directory, run
//
//	npm ci --ignore-scripts
//	PATH=$PWD/node_modules/.bin:$PATH go test
package mcp
