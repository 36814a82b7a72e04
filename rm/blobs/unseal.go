package blobs

import "os"

// Unseal lets appends go on after a Seal that came before the last of them.
func (s *Store) Unseal(name Name) error { return os.Rename(s.path(name), s.path(name+growingSuffix)) }
