package docs

var (
	orders     *eddy.Table[Order]
	parseCents func(string) (int, error)
)
