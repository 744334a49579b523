// Package transporttest holds the tests of agenttrace.Transport that need no provider's SDK.
package transporttest
