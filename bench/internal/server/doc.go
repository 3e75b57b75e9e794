// Package server starts the servers under test, apart from the generator, and reads
// what they cost from the kernel. It is built on Linux only.
package server
