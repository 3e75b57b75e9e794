package client

import (
	"net/netip"
	"strconv"
)

// DialConvex is Dial and Connect for a client of Convex's protocol, which can only subscribe, and once.
func (l *Loop) DialConvex(addr netip.AddrPort) *Client {
	c := l.dial(addr, true)
	c.send(map[string]string{"type": "Connect", "sessionId": strconv.Itoa(c.socket.fd)})
	return c
}

func convexQuerySet(queries []Query) any {
	adds := make([]any, len(queries))
	for i, q := range queries {
		adds[i] = map[string]any{"type": "Add", "queryId": q.ID, "udfPath": q.Path, "args": []Args{q.Args}}
	}
	return map[string]any{"type": "ModifyQuerySet", "baseVersion": 0, "newVersion": 1, "modifications": adds}
}
