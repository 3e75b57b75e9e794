package work

// Bell wakes the one goroutine that receives from it. Rings that it has not heard yet add up to one.
type Bell chan struct{}

// NewBell returns a bell that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks, so any goroutine may call it, with any lock.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
