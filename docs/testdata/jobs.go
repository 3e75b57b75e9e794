package docs

type User struct{ Email string }

var (
	id      eddy.ID[User]
	getUser eddy.QueryFunc[eddy.ID[User], User]
	purge   eddy.MutationFunc[eddy.None, int]

	mailer struct {
		Send func(ctx context.Context, to, text string) error
	}
	blobs struct {
		Size func(name string) (int64, error)
	}
)
