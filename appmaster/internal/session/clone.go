package session

import "maps"

// Clone returns a session that begins with copies of this one's settings, temporary views and functions.
func (s *Session) Clone() *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &Session{app: s.app, initial: s.initial, values: s.values, views: maps.Clone(s.views), functions: maps.Clone(s.functions)}
}
