package vector

// Nulls says where a value can be null, by Spark's rules. The zero value is anywhere.
type Nulls struct {
	Never  bool
	Inside []Nulls // nil, or one for each of the type's Children
}

// Child is the Nulls of one of the Children of the value's type.
func (n Nulls) Child(k int) Nulls {
	if k >= len(n.Inside) {
		return Nulls{}
	}
	return n.Inside[k]
}

// Or is the Nulls of what may be either of two values.
func (n Nulls) Or(o Nulls) Nulls {
	either := Nulls{Never: n.Never && o.Never}
	for k := range min(len(n.Inside), len(o.Inside)) {
		either.Inside = append(either.Inside, n.Inside[k].Or(o.Inside[k]))
	}
	return either
}
