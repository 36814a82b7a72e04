package expr

import "github.com/bobbin/bobbin/appmaster/engine/vector"

// Nulls says where a value can be null.
type Nulls = vector.Nulls

// Child is the Nulls of one of the Children of e's type.
func (e *Expr) Child(k int) Nulls { return Nulls{Inside: e.Inside}.Child(k) }

// WithInside returns e with that Inside.
func (e *Expr) WithInside(inside []Nulls) *Expr {
	known := *e
	known.Inside = inside
	return &known
}
