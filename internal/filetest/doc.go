// Package filetest tests the reading and writing of trace files through the exported API.
package filetest
