// Command chat is a whole chat server. Start it with: go run ./examples/chat serve
package main

import (
	"errors"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/cli"
)

type message struct {
	eddy.Doc[message]
	Room   string `json:"room"`
	Author string `json:"author"`
	Body   string `json:"body"`
}

type inRoom struct {
	Room string `json:"room"`
}

func main() {
	app := eddy.New()
	messages := eddy.NewTable[message](app, "messages")
	byRoom := messages.Index("by_room", "room")
	messages.Validate(func(m message) error {
		if m.Body == "" {
			return errors.New("a message needs a body")
		}
		return nil
	})

	eddy.Mutation(app, "chat:send", messages.Insert)
	eddy.Query(app, "chat:latest", func(_ *eddy.Reader, a inRoom) (eddy.List[message], error) {
		return byRoom.Eq(a.Room).Desc().Limit(50).List(), nil
	})
	cli.Main(app)
}
