package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/client"
	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/server"
)

// chatServer serves the chat application that the examples talk to.
func chatServer() (srv *server.Server, stop func()) {
	db := must(chatApp().Open(eddy.Options{InMemory: true}))
	srv = server.New(db, serverOptions)
	return srv, func() {
		srv.Close()
		_ = db.Close()
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func Example() {
	const (
		list = client.Query[Room, []Message]("list")
		send = client.Mutation[Message, eddytype.ID[Message]]("send")
	)
	ctx := context.Background()
	srv, stop := chatServer()
	defer stop()
	web := httptest.NewServer(srv)
	defer web.Close()

	c := must(client.Open(web.URL, client.Options{}))
	defer c.Close()
	sub := list.Subscribe(c, Room{"lobby"})
	defer sub.Close()
	fmt.Println(len(must(sub.Next(ctx))), "messages")

	must(send.Call(ctx, c, Message{Room: "lobby", Body: "Hello"}))
	fmt.Println(must(sub.Next(ctx))[0].Body)
	// Output:
	// 0 messages
	// Hello
}

func ExampleQuery_Call() {
	srv, stop := chatServer()
	defer stop()
	c := client.New(srv.Dial, client.Options{}) // in process, with no socket
	defer c.Close()

	const count = client.Query[Room, int]("count")
	fmt.Println(count.Call(context.Background(), c, Room{"lobby"}))
	// Output: 0 <nil>
}

func ExampleQuery_Subscribe_pages() {
	ctx := context.Background()
	srv, stop := chatServer()
	defer stop()
	c := client.New(srv.Dial, client.Options{})
	defer c.Close()
	must(seed.Call(ctx, c, SeedArgs{Room{"lobby"}, 5}))

	const page = client.Query[PageArgs, eddytype.Page[Message]]("page")
	args := PageArgs{Room{"lobby"}, eddytype.PageRequest{PageSize: 3}}
	for more := true; more; {
		sub := page.Subscribe(c, args) // it stays live until it or the client is closed
		p := must(sub.Next(ctx))
		fmt.Println(bodies(p.Rows))
		args.Cursor, more = p.NextCursor, p.HasMore
	}
	// Output:
	// [4 3 2]
	// [1 0]
}

func ExampleMutation_Call_error() {
	srv, stop := chatServer()
	defer stop()
	c := client.New(srv.Dial, client.Options{})
	defer c.Close()

	const join = client.Mutation[eddytype.None, eddytype.None]("refuse")
	_, err := join.Call(context.Background(), c, eddytype.None{})
	if failure, ok := errors.AsType[*eddytype.Error](err); ok {
		fmt.Println(failure.Code, failure.Data)
	}
	// Output: ROOM_FULL map[seats:8]
}

func ExampleAction_Call() {
	srv, stop := chatServer()
	defer stop()
	c := client.New(srv.Dial, client.Options{})
	defer c.Close()

	const shout = client.Action[Message, string]("shout")
	fmt.Println(shout.Call(context.Background(), c, Message{Room: "lobby", Body: "hello"}))
	// Output: HELLO <nil>
}

func ExampleAuth() {
	srv, stop := chatServer()
	defer stop()
	c := client.New(srv.Dial, client.Options{Auth: client.Auth{
		Subject: "ann",
		Token: func(_ context.Context, refresh bool) (string, error) {
			if !refresh {
				return "ann -1h", nil // a cached token, which has expired
			}
			return "ann 1h", nil
		},
	}})
	defer c.Close()

	const whoami = client.Query[eddytype.None, string]("whoami")
	fmt.Println(whoami.Call(context.Background(), c, eddytype.None{}))
	// Output: ann <nil>
}

func ExampleTopic() {
	ctx := context.Background()
	srv, stop := chatServer()
	defer stop()
	ann, bob := client.New(srv.Dial, as("ann")), client.New(srv.Dial, as("bob"))
	defer ann.Close()
	defer bob.Close()

	const typing = client.Topic[Room]("typing")
	listener := typing.Listen(bob)
	defer listener.Close()
	// Events are not stored, so let both connect first.
	must(count.Call(ctx, bob, Room{}))
	must(count.Call(ctx, ann, Room{}))

	if err := typing.Broadcast(ann, Room{"lobby"}); err != nil {
		fmt.Println(err)
		return
	}
	heard := must(listener.Next(ctx))
	fmt.Println(heard.Sender, "is typing in the", heard.Event.Room)
	// Output: ann is typing in the lobby
}

func ExampleClient_NextState() {
	srv, stop := chatServer()
	defer stop()
	c := client.New(srv.Dial, client.Options{})
	defer c.Close()

	state := c.State()
	for state.Status != client.Online {
		state = must(c.NextState(context.Background(), state))
	}
	fmt.Println(state.Status, state.PendingWrites)
	// Output: online 0
}
