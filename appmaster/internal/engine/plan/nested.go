package plan

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// narrowScans leaves out of each scan's structs the fields that the wanted columns don't depend on.
//
// It first works out, from the result down, what is needed of each column. Only the functions that reach into a value
// need less than all of it, so only they have to be typed again on the way back up.
func narrowScans(root *Node, wanted []*expr.Expr) *Node {
	nodes := bottomUp(root)
	if !slices.ContainsFunc(nodes, scansStructs) {
		return root
	}
	needs := needs{}
	for _, column := range wanted {
		needs.add(column, all)
	}
	for _, n := range slices.Backward(nodes) {
		needs.addNode(n)
	}
	columns, narrowed := retyped{}, map[*Node]*Node{}
	for _, n := range nodes {
		narrowed[n] = columns.node(n, needs, mapped(n.Inputs, func(input *Node) *Node { return narrowed[input] }))
	}
	return narrowed[root]
}

func scansStructs(n *Node) bool {
	_, scans := n.Op.(Scan)
	return scans && slices.ContainsFunc(n.Made, func(column *expr.Expr) bool { return column.Type.Has(vector.KindStruct) })
}

// need is what a query uses of a value: all of it, or else its nulls, its lengths and some of its children. It never
// changes. nil is no child.
type need struct {
	whole    bool
	children map[int]*need // by their places in Type.Children
}

var all = &need{whole: true}

func within(child int, n *need) *need { return &need{children: map[int]*need{child: n.or(&need{})}} }

func (n *need) child(k int) *need {
	if n == nil || n.whole {
		return n
	}
	return n.children[k]
}

func (n *need) or(other *need) *need {
	switch {
	case n == nil || other != nil && other.whole:
		return other
	case other == nil || n.whole:
		return n
	}
	both := &need{children: map[int]*need{}}
	for _, side := range []*need{n, other} {
		for k, child := range side.children {
			both.children[k] = child.or(both.children[k])
		}
	}
	return both
}

// of is t with only what is needed.
func (n *need) of(t vector.Type) vector.Type {
	if n != nil && n.whole || !t.IsNested() {
		return t
	}
	children := t.Children()
	for k, child := range children {
		if k > 0 || t.Kind != vector.KindMap { // whose keys must stay distinct
			children[k] = n.child(k).of(child)
		}
	}
	if t = t.WithChildren(children); t.Kind != vector.KindStruct || len(children) == 0 {
		return t
	}
	var kept, named vector.Schema
	for k, field := range t.Fields() {
		if n.child(k) != nil {
			kept = append(kept, field)
		} else if len(kept) == 0 && t.Fields().Index(field.Name) == k {
			named = append(named, field)
		}
	}
	if len(kept) == 0 { // a file tells which structs are null only along with some field
		kept = append(kept, slices.MinFunc(named, func(a, b vector.Field) int { return cost(a.Type) - cost(b.Type) }))
	}
	return vector.Struct(kept...)
}

// needFor is the reverse of need.of.
func needFor(narrow, whole vector.Type) *need {
	if narrow.Equal(whole) {
		return all
	}
	n, children := &need{children: map[int]*need{}}, whole.Children()
	for k, child := range narrow.Children() {
		if whole.Kind == vector.KindStruct {
			k = whole.Fields().Index(narrow.Fields()[k].Name)
		}
		n.children[k] = needFor(child, children[k])
	}
	return n
}

func cost(t vector.Type) int {
	const unreadable = 100
	return int(t.Layout()) + unreadable*vector.Bit(t.Has(vector.KindUnsupported))
}

// needs has an entry for each column that is used.
type needs map[expr.ID]*need

func (s needs) addNode(n *Node) {
	switch op := n.Op.(type) {
	case Compute:
		for i, e := range slices.Backward(op.Exprs) {
			if need := s[n.Made[i].ID]; need != nil {
				s.add(e, need)
			}
		}
	case Explode:
		for i, list := range op.Lists {
			s.add(list, within(0, s[n.Made[i].ID]))
		}
	case Union:
		n.eachExpr(func(e *expr.Expr, defines int) {
			if need := s[n.Made[defines].ID]; need != nil {
				s.add(e, needFor(need.of(e.Type), e.Type))
			}
		})
	default:
		n.eachExpr(func(e *expr.Expr, defines int) {
			if defines < 0 || s[n.Made[defines].ID] != nil {
				s.add(e, all)
			}
		})
	}
}

// add notes what e needs of its columns, if n is needed of it.
func (s needs) add(e *expr.Expr, n *need) {
	if e.IsColumn() {
		s[e.ID] = n.or(s[e.ID]).or(&need{})
		return
	}
	first, inBody := needOfFirst(e, n), needs{}
	switch e.Op {
	case expr.OpTransform:
		inBody.add(e.Body, n.child(0))
		first = within(0, inBody[0])
	case expr.OpFilter:
		inBody.add(e.Body, all)
		first = within(0, inBody[0]).or(n)
	}
	for i, arg := range e.Args {
		if i == 0 {
			s.add(arg, first)
		} else if e.Op == expr.OpTransform || e.Op == expr.OpFilter {
			s.add(arg, inBody[expr.ID(expr.LambdaParams+i-1)])
		} else {
			s.add(arg, all)
		}
	}
}

// needOfFirst is what a call needs of its first argument, if n is needed of its result.
func needOfFirst(call *expr.Expr, n *need) *need {
	switch call.Op {
	case expr.OpField:
		return within(call.Args[0].Type.Fields().Index(call.Args[1].Value.StringAt(0)), n)
	case expr.OpGet, expr.OpIndex, expr.OpElementAt:
		return within(0, n)
	case expr.OpLookup:
		return within(1, n)
	case expr.OpMapValues:
		return within(1, n.child(0))
	case expr.OpOrOneNull:
		return n
	case expr.OpSize, expr.OpPositions, expr.OpMapKeys, expr.OpIsNull, expr.OpNotNull:
		return nil
	}
	return all
}

// retyped has the columns whose types have narrowed.
type retyped map[expr.ID]*expr.Expr

func (r retyped) note(column *expr.Expr, t vector.Type) *expr.Expr {
	if t.Equal(column.Type) {
		return column
	}
	r[column.ID] = expr.Column(column.ID, column.Name, t)
	return r[column.ID]
}

func (r retyped) node(n *Node, needs needs, inputs []*Node) *Node {
	made := slices.Clone(n.Made)
	_, computes := n.Op.(Compute)
	op := mapExprs(n.Op, func(e *expr.Expr, defines int) *expr.Expr {
		if defines >= 0 && needs[made[defines].ID] == nil {
			return e // it is never computed, and its fields may be gone
		}
		if e = r.expr(e); computes {
			made[defines] = r.note(made[defines], e.Type)
		}
		return e
	})
	for i, column := range made {
		switch op := op.(type) {
		case Scan:
			made[i] = r.note(column, needs[column.ID].of(column.Type))
		case Explode:
			made[i] = r.note(column, *op.Lists[i].Type.Elem)
		case Union:
			if need := needs[column.ID]; need != nil {
				made[i] = r.note(column, need.of(column.Type))
				alignInputs(op, i, made[i], inputs)
			}
		}
	}
	return New(op, made, inputs...)
}

// alignInputs has each input of a new Union drop the fields of column i that only that input needs. What remains takes the
// Union's own ID, which is in use nowhere below it.
func alignInputs(op Union, i int, column *expr.Expr, inputs []*Node) {
	for k, columns := range op.Columns {
		if !columns[i].Type.Equal(column.Type) {
			inputs[k] = New(Compute{[]*expr.Expr{expr.Rearrange(columns[i], column.Type)}}, []*expr.Expr{column}, inputs[k])
			columns[i] = column
		}
	}
}

func (r retyped) expr(e *expr.Expr) *expr.Expr {
	if e.IsColumn() && r[e.ID] != nil {
		return r[e.ID]
	}
	call := *e
	if call.Args = mapped(e.Args, r.expr); slices.Equal(call.Args, e.Args) {
		return e
	}
	switch first := call.Args[0].Type; e.Op {
	case expr.OpField:
		call.Type = first.Fields()[first.Fields().Index(e.Args[1].Value.StringAt(0))].Type
	case expr.OpGet, expr.OpIndex, expr.OpElementAt:
		call.Type = *first.Elem
	case expr.OpLookup:
		call.Type = first.Fields()[1].Type
	case expr.OpMapValues:
		call.Type = vector.List(first.Fields()[1].Type)
	case expr.OpOrOneNull:
		call.Type = first
	case expr.OpFilter:
		call.Body, call.Type = paramsOf(&call).expr(e.Body), first
	case expr.OpTransform:
		call.Body = paramsOf(&call).expr(e.Body)
		call.Type = vector.List(call.Body.Type)
	}
	return &call
}

// paramsOf is the columns of a lambda's body, with the types that its call now gives them.
func paramsOf(call *expr.Expr) retyped {
	params := retyped{}
	for _, column := range expr.Columns(call.Body) {
		if column.ID == 0 {
			params.note(column, *call.Args[0].Type.Elem)
		} else if column.ID >= expr.LambdaParams {
			params.note(column, call.Args[column.ID-expr.LambdaParams+1].Type)
		}
	}
	return params
}
