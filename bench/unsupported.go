//go:build !linux

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "bench: only Linux is supported: the generator needs epoll, /proc and CPU affinity")
	os.Exit(1)
}
