package server

// HTTPAddress is where a Headgate server has its metrics.
func (s *Server) HTTPAddress() string { return s.debugAddress }
