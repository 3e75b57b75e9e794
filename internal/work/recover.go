package work

import (
	"fmt"
	"runtime/debug"
)

// Recover is deferred, and turns a panic of the application's code into an error with its stack.
func Recover(err *error) {
	if problem := recover(); problem != nil {
		*err = fmt.Errorf("panic: %v\n%s", problem, debug.Stack())
	}
}
