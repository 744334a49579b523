// Package bench measures agenttrace against its Go peers, and each of its
// features at several sizes. See docs/performance.md for the method.
package bench
