package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/wire"
	"github.com/eddy/eddy/internal/work"
)

const (
	// attemptTime bounds getting a token, and again dialling.
	attemptTime = 20 * time.Second
	// The server pings every 30 s, except over loopback. After probeTime of silence
	// the client asks for an answer, and after silenceTime it gives up.
	probeTime   = 45 * time.Second
	silenceTime = 75 * time.Second
	// A connection that ends before steadyTime counts as a failed attempt.
	steadyTime = 5 * time.Second
	// farewellTime is how long the reader has, after a failed write, to learn why.
	farewellTime = time.Second
	// renewTime is the least time between two renewals of a token.
	renewTime = time.Second
)

type backoffFunc func(failures int) time.Duration

// backoff has jitter so that clients do not all return at once after a restart.
func backoff(failures int) time.Duration {
	most := min(300*time.Millisecond<<min(failures, 7), 30*time.Second)
	return most/2 + rand.N(most/2)
}

// link gives a client's session its I/O: connections, timers and tokens.
type link struct {
	client  *Client
	dial    Dialer
	auth    Auth
	backoff backoffFunc
}

func (l *link) run(ctx context.Context) {
	c := l.client
	for failures := 0; ; failures++ {
		conn, token, err := l.connect(ctx)
		if err == nil {
			opened := time.Now()
			if err = l.serve(ctx, conn, token); time.Since(opened) >= steadyTime {
				failures = 0
			}
		}
		c.update(func(s *session) {
			s.disconnect()
			c.setStatus(Offline, err)
		})
		select {
		case <-time.After(l.backoff(failures)):
		case <-ctx.Done():
			return
		}
	}
}

func (l *link) connect(ctx context.Context) (Conn, *string, error) {
	var refresh bool
	l.client.update(func(s *session) { refresh = s.tokenRefused })
	token, err := l.token(ctx, refresh)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTime)
	defer cancel()
	conn, err := l.dial(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("connecting: %w", err)
	}
	return conn, token, nil
}

// token returns nil for an anonymous client.
func (l *link) token(ctx context.Context, refresh bool) (*string, error) {
	if l.auth.Token == nil {
		if l.auth.Subject != "" {
			return nil, eddytype.Errorf(CodeWrongUser, "Auth has a Subject but no Token; set both or neither")
		}
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTime)
	defer cancel()
	token, err := l.auth.Token(ctx, refresh)
	if err != nil {
		return nil, fmt.Errorf("getting a token: %w", err)
	}
	return &token, nil
}

// serve carries the session over conn, and returns why that ended. Reading and
// writing each have a goroutine, so that a full socket stops neither the other
// direction nor the timers.
func (l *link) serve(ctx context.Context, conn Conn, token *string) error {
	c := l.client
	c.update(func(s *session) {
		if s.connect(token); s.ready {
			c.setStatus(Online, nil)
		}
	})
	ctx, end := context.WithCancelCause(ctx)
	heard, paused := work.NewBell(), make(chan time.Duration, 1)
	var running sync.WaitGroup
	expiries := make(chan time.Time, 1)
	running.Go(func() { end(l.read(conn, heard, paused, expiries)) })
	if token != nil {
		running.Go(func() { l.renew(ctx, expiries) })
	}
	running.Go(func() { end(l.write(ctx, conn)) })
	end(l.keepTime(ctx, heard, paused))
	_ = conn.Close() // the cause is known already
	running.Wait()
	return context.Cause(ctx)
}

func (l *link) read(conn Conn, heard work.Bell, paused chan<- time.Duration, expiries chan<- time.Time) error {
	c := l.client
	var message *wire.ServerMessage
	var err error
	parse := func(text []byte) { message, err = wire.Parse[wire.ServerMessage](text) }
	receive := func(s *session) {
		wasPaused := s.writes.paused
		if err = s.receive(message); s.ready {
			c.setStatus(Online, nil)
		}
		if err == nil && message.Type == wire.TypeAuthAck && message.ExpiresIn > 0 && len(expiries) == 0 {
			expiries <- time.Now().Add(time.Duration(min(message.ExpiresIn, math.MaxInt32)) * time.Millisecond)
		}
		if s.writes.paused && !wasPaused {
			paused <- l.backoff(s.writes.refusals - 1) // has room: only its receiver ends a pause
		}
	}
	for err == nil {
		if err := conn.Read(parse); err != nil {
			return fmt.Errorf("the connection closed: %w", err)
		} else if message != nil {
			heard.Ring()
			c.update(receive)
		}
	}
	return err
}

func (l *link) write(ctx context.Context, conn Conn) error {
	c := l.client
	for {
		select {
		case <-c.pending:
		case <-ctx.Done():
			return nil
		}
		c.mu.Lock()
		messages := c.session.outgoing()
		c.mu.Unlock()
		if len(messages) == 0 {
			continue
		}
		if err := conn.Write(messages...); err != nil {
			select {
			case <-time.After(farewellTime):
			case <-ctx.Done():
			}
			return fmt.Errorf("the connection closed: %w", err)
		}
	}
}

// renew replaces each token on the open connection, when four fifths of its time have
// passed. If that fails it tries again, until the server ends the connection for it.
func (l *link) renew(ctx context.Context, expiries <-chan time.Time) {
	var expiry time.Time
	for due := (<-chan time.Time)(nil); ; {
		select {
		case expiry = <-expiries:
		case <-due:
			if token, err := l.token(ctx, true); err == nil && ctx.Err() == nil {
				l.client.update(func(s *session) { s.authenticate(token) })
				due = nil
				continue
			}
		case <-ctx.Done():
			return
		}
		due = time.After(max(time.Until(expiry)/5*4, renewTime))
	}
}

var errSilence = errors.New("the server has gone silent")

func (l *link) keepTime(ctx context.Context, heard work.Bell, paused <-chan time.Duration) error {
	probe, silence := time.NewTimer(probeTime), time.NewTimer(silenceTime)
	var resume <-chan time.Time
	for {
		select {
		case <-heard:
			probe.Reset(probeTime)
			silence.Reset(silenceTime)
		case <-probe.C:
			l.client.update(func(s *session) { s.queries.probing = true })
		case <-silence.C:
			return errSilence
		case delay := <-paused:
			resume = time.After(delay)
		case <-resume:
			l.client.update(func(s *session) { s.writes.paused = false })
		case <-ctx.Done():
			return nil
		}
	}
}
