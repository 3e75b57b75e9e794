// Package socket carries messages over a WebSocket, for the server and the Go
// client alike. An idle connection holds one small buffer and no goroutine.
package socket

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/eddy/eddy/internal/wire"
)

// Conn is a wire.Conn, and on the server's side a wire.Streamer.
type Conn struct {
	conn   net.Conn
	source *bufio.Reader
	frames wsutil.Reader
	limit  int
	client bool
	heard  atomic.Bool
	// taken is set when the other side takes a piece of a large write.
	taken atomic.Bool
	// writing keeps the reader's answers to pings out of other frames.
	writing sync.Mutex
	left    bool // a close frame has been written
}

// readAhead lets one system call fetch a usual message with its header.
const readAhead = 256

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
	c := &Conn{conn: conn, source: bufio.NewReaderSize(source, readAhead), limit: limit, client: side.ClientSide()}
	c.frames = wsutil.Reader{Source: (*listener)(c), State: side, OnIntermediate: c.control}
	return c
}

// listener reads a Conn's bytes, and notes that they came.
type listener Conn

func (l *listener) Read(p []byte) (int, error) {
	n, err := l.source.Read(p)
	l.heard.Store(true)
	return n, err
}

// maxPooledBytes keeps one large message from pinning its buffer for good.
const maxPooledBytes = 1 << 20

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func recycle(buf *bytes.Buffer) {
	if buf.Reset(); buf.Cap() <= maxPooledBytes {
		buffers.Put(buf)
	}
}

// Wait returns when a frame begins to arrive. It needs far less stack than Read.
func (c *Conn) Wait() error {
	_, err := c.source.Peek(1)
	return err
}

// Read implements wire.Conn.
func (c *Conn) Read(receive func(message []byte)) (err error) {
	for received := false; !received && err == nil; {
		received, err = c.Next(receive, nil)
	}
	return err
}

// Meter returns what a message is copied to as it arrives. An error from that ends the reading.
type Meter func() io.WriteCloser

// Next is Read, except that it also returns after a control frame. The meter may be nil.
func (c *Conn) Next(receive func(message []byte), meter Meter) (received bool, err error) {
	header, err := c.frames.NextFrame()
	switch {
	case err != nil:
		return false, err
	case header.OpCode.IsControl():
		return false, c.control(header, &c.frames)
	}
	return true, c.message(header, receive, meter)
}

// unmeteredBytes spares a usual message the meter.
const unmeteredBytes = 4 << 10

func (c *Conn) message(header ws.Header, receive func([]byte), meter Meter) error {
	buf := buffers.Get().(*bytes.Buffer)
	defer recycle(buf)
	body := io.LimitReader(&c.frames, int64(c.limit)+1)
	if meter != nil && (!header.Fin || header.Length > unmeteredBytes) {
		upload := meter()
		defer upload.Close()
		body = io.TeeReader(body, upload)
	}
	if header.Length <= int64(c.limit) {
		// The buffer grows with what arrives, not with what the header claims.
		if _, err := buf.ReadFrom(body); err != nil {
			return err
		}
	}
	if max(header.Length, int64(buf.Len())) > int64(c.limit) {
		return wire.TooLarge(c.limit)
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

// gatherBytes is how much is copied to save a system call. It bounds what a stalled Write holds.
const gatherBytes = 64 << 10

// pieceBytes is how much of a large message goes in one write, so that progress shows.
const pieceBytes = 128 << 10

var gathered = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (c *Conn) write(op ws.OpCode, payloads ...[]byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.left {
		return net.ErrClosed
	}
	c.left = op == ws.OpClose
	buf := gathered.Get().(*bytes.Buffer)
	defer func() {
		if buf.Reset(); buf.Cap() <= 2*gatherBytes {
			gathered.Put(buf)
		}
	}()
	for _, payload := range payloads {
		header := ws.Header{Fin: true, OpCode: op, Length: int64(len(payload))}
		if c.client {
			header.Masked, header.Mask = true, ws.NewMask()
		}
		if err := ws.WriteHeader(buf, header); err != nil {
			return err
		}
		if !header.Masked && len(payload) > 0 && buf.Len()+len(payload) > gatherBytes {
			if _, err := (piecewise{c, buf}).Write(payload); err != nil {
				return err
			}
		} else if buf.Write(payload); header.Masked {
			ws.Cipher(buf.Bytes()[buf.Len()-len(payload):], header.Mask, 0)
		}
	}
	_, err := buf.WriteTo(c.conn)
	return err
}

// Stream implements wire.Streamer.
func (c *Conn) Stream(size int, write func(io.Writer) error) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.left {
		return net.ErrClosed
	}
	var head bytes.Buffer
	if err := ws.WriteHeader(&head, ws.Header{Fin: true, OpCode: ws.OpText, Length: int64(size)}); err != nil {
		return err
	}
	return write(piecewise{c, &head})
}

// piecewise writes a large payload, after whatever is in head.
type piecewise struct {
	c    *Conn
	head *bytes.Buffer
}

func (p piecewise) Write(payload []byte) (n int, err error) {
	for piece := range slices.Chunk(payload, pieceBytes) {
		if _, err := (&net.Buffers{p.head.Bytes(), piece}).WriteTo(p.c.conn); err != nil {
			return n, err
		}
		p.head.Reset()
		p.c.taken.Store(true)
		n += len(piece)
	}
	return n, nil
}

// Ping asks the other side to show that it is there.
func (c *Conn) Ping() error { return c.write(ws.OpPing, nil) }

// Heard reports whether anything has been read since it was last called.
func (c *Conn) Heard() bool { return c.heard.Swap(false) }

// Taken reports whether a large write has made progress since it was last called.
func (c *Conn) Taken() bool { return c.taken.Swap(false) }

// Leave begins an orderly close, which the other side's answer to it ends. A Close
// with input unread would reset the connection, and could cost them the last messages.
func (c *Conn) Leave() error {
	return c.write(ws.OpClose, ws.NewCloseFrameBody(ws.StatusGoingAway, ""))
}

// Discard reads until the connection ends, in place of a Read that cannot go on.
func (c *Conn) Discard() { _, _ = io.Copy(io.Discard, c.source) }

// Close implements wire.Conn.
func (c *Conn) Close() error { return c.conn.Close() }
