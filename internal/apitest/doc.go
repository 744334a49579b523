// Package apitest tests the root package through its exported API.
package apitest
