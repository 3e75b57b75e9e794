package docs

type Member struct{ eddy.Doc[Member] }

var (
	byMember  eddy.Range[Member]
	yesterday time.Time
)
