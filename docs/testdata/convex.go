package docs

type Message struct{ eddy.Doc[Message] }

var byRoom eddy.Range[Message]
