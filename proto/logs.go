package pb

// Selects reports whether the request asks for this container's logs.
func (r *LogRequest) Selects(container, label string, master bool) bool {
	return (r.GetContainer() == "" || r.GetContainer() == container) &&
		(r.GetLabel() == "" || r.GetLabel() == label) &&
		(master || !r.GetMastersOnly())
}
