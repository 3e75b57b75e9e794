package server_test

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"log"
	"net"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/server"
)

// lineConn carries one message on each line of a byte stream.
type lineConn struct {
	net.Conn
	lines *bufio.Scanner // which also bounds a message's size
}

func (c lineConn) Read(receive func([]byte)) error {
	if !c.lines.Scan() {
		return cmp.Or(c.lines.Err(), io.EOF)
	}
	receive(c.lines.Bytes())
	return nil
}

func (c lineConn) Write(messages ...[]byte) error {
	for _, message := range messages {
		if _, err := fmt.Fprintf(c.Conn, "%s\n", message); err != nil {
			return err
		}
	}
	return nil
}

// A session runs over any connection that carries whole messages.
func ExampleServer_Serve() {
	app := eddy.New()
	eddy.Action(app, "greet", func(_ *eddy.Actor, name string) (string, error) { return "Hello, " + name, nil })
	db, err := app.Open(eddy.Options{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	api := server.New(db, server.Options{})
	defer api.Close()

	near, far := net.Pipe()
	go func() { _ = api.Serve(lineConn{far, bufio.NewScanner(far)}) }()

	_, _ = fmt.Fprintln(near, `{"type":"Action","requestId":"1","udfPath":"greet","args":"Ann"}`)
	answer, _ := bufio.NewReader(near).ReadString('\n')
	fmt.Print(answer)
	// Output: {"type":"ActionResponse","requestId":"1","success":true,"value":"Hello, Ann"}
}
