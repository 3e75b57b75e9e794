package docs

var (
	options      server.Options
	frontEnd     fs.FS
	billingToken []byte
)
