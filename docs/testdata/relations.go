package docs

type (
	User    struct{ eddy.Doc[User] }
	Post    struct{ eddy.Doc[Post] }
	Comment struct{ eddy.Doc[Comment] }
	Vote    struct{ eddy.Doc[Vote] }
	Sale    struct{ eddy.Doc[Sale] }
	Message struct{ eddy.Doc[Message] }
	Rated   struct{}
	Mark    struct {
		Room     string
		LastRead float64
	}
)

var (
	users       *eddy.Table[User]
	posts       *eddy.Table[Post]
	comments    *eddy.Table[Comment]
	votes       *eddy.Table[Vote]
	sales       *eddy.Table[Sale]
	byRoom      eddy.Range[Message]
	votesByUser eddy.Range[Vote]
	me          eddy.ID[User]
	marksByUser eddy.Range[Mark]
)
