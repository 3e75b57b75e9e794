package docs

type (
	RoomArgs struct{ Room string }
	Message  struct{ Room, Body string }
)

var (
	user       struct{ ID string }
	show       func([]Message)
	fetchToken func(ctx context.Context, refresh bool) (string, error)
)
