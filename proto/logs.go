package pb

import "google.golang.org/protobuf/proto"

// Selects reports whether the request asks for this container's logs.
func (r *LogRequest) Selects(container, label string, master bool) bool {
	return (r.GetContainer() == "" || r.GetContainer() == container) &&
		(r.GetLabel() == "" || r.GetLabel() == label) &&
		(master || !r.GetMastersOnly())
}

// Resumed returns the request for a later stream. A follower's tail is taken once: another would leave out what was printed meanwhile.
func (r *LogRequest) Resumed() *LogRequest {
	if r.GetFollow() && r.GetTailLines() != 0 {
		r = proto.CloneOf(r)
		r.TailLines = 0
	}
	return r
}
