package server

// Loopback returns the two ends of a connection.
var Loopback = loopback

// Beat is what the server does every 30 s.
func (s *Server) Beat() { s.clock.beatAll() }
