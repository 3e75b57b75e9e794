package docs

type (
	RoomArgs struct{ Room string }
	Task     struct{}
	Row      struct{}
	Product  struct{}
)

var (
	a       RoomArgs
	report  string
	nightly eddy.Signal
)
