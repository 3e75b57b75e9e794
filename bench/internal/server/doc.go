// Package server starts a server under test on a core of its own, and reads
// what it costs from the kernel. It is built on Linux only.
package server
