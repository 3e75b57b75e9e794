// Package socket carries messages over a WebSocket, for the server and the Go
// client alike. An idle connection holds one small buffer and no goroutine.
package socket

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
)

// ErrTooLarge is the error of a message over the connection's limit.
var ErrTooLarge = errors.New("message too large")

// Conn is a wire.Conn.
type Conn struct {
	conn   net.Conn
	frames wsutil.Reader
	limit  int
	client bool
	// writing keeps the reader's answers to pings out of other frames.
	writing sync.Mutex
}

// readAhead lets one system call fetch a usual message with its header.
const readAhead = 512

// Accept answers an upgrade request, with an HTTP error if it is not one.
// Messages may have up to limit bytes.
func Accept(w http.ResponseWriter, r *http.Request, limit int) (*Conn, error) {
	conn, buffered, _, err := ws.UpgradeHTTP(r, w)
	if err == nil {
		err = conn.SetDeadline(time.Time{})
	}
	if err != nil {
		if conn != nil {
			err = errors.Join(err, conn.Close())
		}
		return nil, err
	}
	return newConn(conn, buffered.Reader, ws.StateServerSide, limit), nil
}

// Dial connects to a ws or wss URL.
func Dial(ctx context.Context, dialer ws.Dialer, url string, limit int) (*Conn, error) {
	conn, buffered, _, err := dialer.Dial(ctx, url)
	if err != nil {
		return nil, err
	}
	return newConn(conn, buffered, ws.StateClientSide, limit), nil
}

// newConn takes over whatever the handshake read too far, but not its large buffer.
func newConn(conn net.Conn, handshake *bufio.Reader, side ws.State, limit int) *Conn {
	source := io.Reader(conn)
	if handshake != nil && handshake.Buffered() > 0 {
		early, _ := handshake.Peek(handshake.Buffered())
		source = io.MultiReader(bytes.NewReader(bytes.Clone(early)), conn)
	}
	c := &Conn{conn: conn, limit: limit, client: side.ClientSide()}
	c.frames = wsutil.Reader{Source: bufio.NewReaderSize(source, readAhead), State: side, OnIntermediate: c.control}
	return c
}

// maxPooledBytes keeps one large message from pinning its buffer for good.
const maxPooledBytes = 1 << 20

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func recycle(buf *bytes.Buffer) {
	if buf.Reset(); buf.Cap() <= maxPooledBytes {
		buffers.Put(buf)
	}
}

// Read implements wire.Conn.
func (c *Conn) Read(receive func(message []byte)) error {
	header, err := c.frames.NextFrame()
	for ; err == nil && header.OpCode.IsControl(); header, err = c.frames.NextFrame() {
		if err := c.control(header, &c.frames); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	buf := buffers.Get().(*bytes.Buffer)
	defer recycle(buf)
	if header.Length <= int64(c.limit) {
		// The buffer grows with what arrives, not with what the header claims.
		if _, err := buf.ReadFrom(io.LimitReader(&c.frames, int64(c.limit)+1)); err != nil {
			return err
		}
	}
	if max(header.Length, int64(buf.Len())) > int64(c.limit) {
		return fmt.Errorf("%w: the limit is %d bytes; send less, or raise MessageBytes", ErrTooLarge, c.limit)
	}
	receive(buf.Bytes())
	return nil
}

func (c *Conn) control(header ws.Header, frame io.Reader) error {
	payload, err := io.ReadAll(frame)
	switch {
	case err != nil:
		return err
	case header.OpCode == ws.OpPing:
		return c.write(ws.OpPong, payload)
	case header.OpCode == ws.OpClose:
		return errors.Join(io.EOF, c.write(ws.OpClose, payload[:min(len(payload), 2)]))
	}
	return nil
}

// Write implements wire.Conn.
func (c *Conn) Write(messages ...[]byte) error { return c.write(ws.OpText, messages...) }

func (c *Conn) write(op ws.OpCode, payloads ...[]byte) error {
	buf := buffers.Get().(*bytes.Buffer)
	defer recycle(buf)
	for _, payload := range payloads {
		header := ws.Header{Fin: true, OpCode: op, Length: int64(len(payload))}
		if c.client {
			header.Masked, header.Mask = true, ws.NewMask()
		}
		if err := ws.WriteHeader(buf, header); err != nil {
			return err
		}
		if buf.Write(payload); header.Masked {
			ws.Cipher(buf.Bytes()[buf.Len()-len(payload):], header.Mask, 0)
		}
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.conn.Write(buf.Bytes())
	return err
}

// Close implements wire.Conn.
func (c *Conn) Close() error { return c.conn.Close() }
