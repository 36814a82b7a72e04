package local

import "github.com/bobbin/bobbin/internal/resource"

// NodeShape sizes a throwaway cluster's node: Fixed, and then Each for as many containers as this machine
// can run at once, from Least to Most.
type NodeShape struct {
	Fixed, Each resource.Amount
	Least, Most int
	Labels      map[string]string
}
