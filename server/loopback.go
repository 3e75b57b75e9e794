package server

import (
	"bytes"
	"io"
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
	for {
		select {
		case message := <-c.in:
			if message != nil {
				receive(message)
				return nil
			}
		case <-c.closed:
			return net.ErrClosed
		}
	}
}

func (c *loopbackConn) Write(messages ...[]byte) error {
	for _, message := range messages {
		if err := c.hand(append([]byte{}, message...)); err != nil {
			return err
		}
	}
	return nil
}

// Stream implements wire.Streamer. It makes the message only once the other side is reading.
func (c *loopbackConn) Stream(size int, write func(io.Writer) error) error {
	if err := c.hand(nil); err != nil {
		return err
	}
	message := bytes.NewBuffer(make([]byte, 0, size))
	if err := write(message); err != nil {
		return err
	}
	return c.hand(message.Bytes())
}

// hand waits until the other side takes message. Nil is no message.
func (c *loopbackConn) hand(message []byte) error {
	select {
	case c.out <- message:
		return nil
	case <-c.closed:
		return net.ErrClosed
	}
}

func (c *loopbackConn) Close() error {
	c.close()
	return nil
}
