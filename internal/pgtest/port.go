package pgtest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
)

// FreeAddr returns a loopback address on which nothing listens. Its port lies below
// those that the system hands out, so it stays free while its server is down.
func FreeAddr() (netip.AddrPort, error) {
	var err error
	for range 100 {
		addr := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 12000+rand.N[uint16](20000))
		var l net.Listener
		if l, err = net.Listen("tcp4", addr.String()); err == nil {
			return addr, l.Close()
		}
	}
	return netip.AddrPort{}, fmt.Errorf("find a free port: %w", err)
}
