package server

import (
	"bytes"
	"net"
	"sync"
)

// loopbackConn is one end of a connection inside the process.
type loopbackConn struct {
	in     <-chan []byte
	out    chan<- []byte
	closed chan struct{}
	close  func()
}

func loopback() (a, b Conn) {
	ab, ba, closed := make(chan []byte), make(chan []byte), make(chan struct{})
	closeBoth := sync.OnceFunc(func() { close(closed) })
	return &loopbackConn{ba, ab, closed, closeBoth}, &loopbackConn{ab, ba, closed, closeBoth}
}

func (c *loopbackConn) Read(receive func([]byte)) error {
	select {
	case message := <-c.in:
		receive(message)
		return nil
	case <-c.closed:
		return net.ErrClosed
	}
}

func (c *loopbackConn) Write(messages ...[]byte) error {
	for _, message := range messages {
		select {
		case c.out <- bytes.Clone(message):
		case <-c.closed:
			return net.ErrClosed
		}
	}
	return nil
}

func (c *loopbackConn) Close() error {
	c.close()
	return nil
}
