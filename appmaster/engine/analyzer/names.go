package analyzer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/function"
	"github.com/bobbin/bobbin/internal/conf"
)

// answersTo reports whether a name, or an alias and a name, is f's. A name may itself have dots.
func (f *field) answersTo(parts []string) bool {
	return strings.EqualFold(f.name, strings.Join(parts, ".")) ||
		len(parts) > 1 && f.alias != "" && strings.EqualFold(f.alias, parts[0]) && strings.EqualFold(f.name, strings.Join(parts[1:], "."))
}

func matching(fields []*field, test func(*field) bool) (found []*field) {
	for _, f := range fields {
		if test(f) {
			found = append(found, f)
		}
	}
	return found
}

// candidates returns the fields in view, and the hidden ones, that a column may mean.
func (r *relation) candidates(c ast.Column) (shown, hidden []*field) {
	answers := func(f *field) bool { return f.answersTo(c.Parts) }
	if c.Of == nil {
		if shown = matching(r.fields, answers); len(shown) > 0 {
			return shown, nil
		}
		return nil, matching(r.hidden, answers)
	}
	return r.split(r.follow(c.Of, func(of *relation) []*field {
		if found := matching(of.fields, answers); len(found) > 0 {
			return found
		}
		return matching(of.hidden, func(f *field) bool { return f.joinKey && answers(f) })
	}))
}

func (r *relation) split(fields []*field) (shown, hidden []*field) {
	for _, f := range fields {
		if slices.Contains(r.fields, f) {
			shown = append(shown, f)
		} else {
			hidden = append(hidden, f)
		}
	}
	return shown, hidden
}

// follow finds the uses of target below r, and returns the fields of r that some of theirs have become.
func (r *relation) follow(target *ast.Relation, pick func(*relation) []*field) []*field {
	known := map[*relation][]*field{}
	var visit func(r *relation) []*field
	visit = func(r *relation) []*field {
		if r.tree == target {
			return pick(r)
		} else if found, ok := known[r]; ok || r.tree != nil && r.tree.Depth() <= target.Depth() {
			return found
		}
		var found []*field
		for _, direct := range []bool{true, false} {
			for _, input := range r.from {
				if (input.tree == target) == direct {
					found = append(found, r.carried(visit(input))...)
				}
			}
			if len(found) > 0 {
				break
			}
		}
		known[r] = found
		return found
	}
	return visit(r)
}

// carried returns r's fields for those of an input that it still has.
func (r *relation) carried(fields []*field) (own []*field) {
	for _, f := range fields {
		wanted := identity{f.origin, cmp.Or(r.moved[f.column.ID], f.column).ID}
		for _, among := range [][]*field{r.fields, r.hidden} {
			if at := slices.IndexFunc(among, func(f *field) bool { return f.identity() == wanted }); at >= 0 {
				own = append(own, among[at])
				break
			}
		}
	}
	return own
}

// find returns the field that a column means, or nil. all says whether every hidden field counts.
func (r *relation) find(c ast.Column, all bool) (*field, error) {
	found, hidden := r.candidates(c)
	if len(found) == 0 && (all || c.Of != nil || len(c.Parts) > 1) {
		// One that was replaced is not to be taken for what replaced it.
		found = matching(hidden, func(f *field) bool { return all || f.joinKey || r.named(f.name) == nil || c.Of == nil })
		if c.Of == nil {
			found = found[:min(len(found), 1)]
		}
	}
	switch {
	case len(found) == 0:
		return nil, nil
	case slices.ContainsFunc(found, func(f *field) bool { return f.column != found[0].column }):
		return nil, fmt.Errorf("%d columns are named %q; give each frame an Alias and write \"alias.%s\", or rename one", len(found), c, found[0].name)
	}
	return found[0], nil
}

// named returns the first field in view with just that name, or nil.
func (r *relation) named(name string) *field {
	if at := slices.IndexFunc(r.fields, func(f *field) bool { return strings.EqualFold(f.name, name) }); at >= 0 {
		return r.fields[at]
	}
	return nil
}

// require is find for a name that must be in view.
func (r *relation) require(name string) (*field, error) {
	c := ast.Column{Parts: []string{name}}
	f, err := r.find(c, false)
	if f == nil && err == nil {
		err = r.missing(c)
	}
	return f, err
}

var errNoColumn = errors.New("there is no column")

func (r *relation) missing(c ast.Column) error {
	names, hint := namesOf(r.fields), ""
	if c.Of != nil && r.named(c.Parts[len(c.Parts)-1]) != nil {
		hint = " of that frame (it was replaced, or this is another frame's; use Col for the one here)"
	} else if nearest := conf.Nearest(c.String(), names); nearest != "" {
		hint = fmt.Sprintf(" (did you mean %q?)", nearest)
	}
	return fmt.Errorf("%w %q%s; the columns are %.2000s", errNoColumn, c, hint, fmt.Sprintf("%q", names))
}

// yields reports whether a field that was found is one that Spark doesn't see, and so gives way to an outer column.
func (s *scope) yields(f *field) bool {
	return s.outer != nil && (f.sealed || !s.seesHidden) && !f.joinKey && !slices.Contains(s.fields, f)
}

// findColumn looks in the scope, among the earlier results of its list, and then in the query around it.
func findColumn(s *scope, c ast.Column, e *ast.Expr) (function.Value, error) {
	f, err := s.find(c, s.seesHidden)
	switch {
	case err != nil:
		return function.Value{}, err
	case f != nil && !s.yields(f):
		return s.use(f).value(), nil
	case s.groups != nil:
		if f, err := s.groups.input.find(c, false); f != nil || err != nil {
			return function.Value{}, cmp.Or(err, notGrouped(c.String()))
		}
	}
	if earlier, err := (&relation{fields: s.lateral}).find(c, false); err != nil {
		return function.Value{}, err
	} else if earlier != nil {
		earlier.column = s.column(earlier.column, earlier.name) // as it is already, unless it is volatile
		return earlier.value(), nil
	}
	if s.outer != nil && !(s.seesHidden && s.hasBelow(c)) {
		if v, err := s.bindOuter(e); !errors.Is(err, errNoColumn) {
			return v, err
		} else if f != nil {
			return s.use(f).value(), nil
		}
	}
	return function.Value{}, s.missing(c)
}

func isOwnColumn(s *scope, op any, e *ast.Expr) bool {
	f, _ := s.find(op.(ast.Column), s.seesHidden)
	return f != nil && !s.yields(f) && !isGrouped(s, op, e)
}

// passColumn selects a field as it is, but spelt as the query spells it.
func passColumn(s *scope, c ast.Column, _ *ast.Expr) ([]*field, error) {
	f, err := s.find(c, s.seesHidden)
	if err != nil {
		return nil, err
	}
	name := c.String()
	if !strings.EqualFold(name, f.name) {
		name = strings.Join(c.Parts[1:], ".")
	}
	if name != f.name || f.joinKey || f.sealed {
		f = f.with(func(f *field) { f.name, f.joinKey, f.sealed = name, false, false })
	}
	return []*field{s.use(f)}, nil
}

// expandStar gives, for one side of a join, its own keys too.
func expandStar(s *scope, star ast.Star, e *ast.Expr) ([]*field, error) {
	if name := s.structOfStar(star); name != nil {
		return s.expandStruct(name, e.Args)
	} else if s.groups != nil {
		return s.keysFor(star, e)
	}
	fields, hidden := s.fields, s.hidden
	if star.Of != nil {
		fields, hidden = s.follow(star.Of, func(of *relation) []*field { return of.fields }), nil
		fields = matching(fields, func(f *field) bool { return f.joinKey || slices.Contains(s.fields, f) })
	}
	if star.Alias != "" {
		fields = slices.Concat(matching(hidden, func(f *field) bool { return f.joinKey }), fields)
		fields = matching(fields, func(f *field) bool { return strings.EqualFold(f.alias, star.Alias) })
	}
	if len(fields) == 0 && (star.Alias != "" || star.Of != nil) {
		return nil, s.missing(ast.Column{Parts: []string{strings.TrimPrefix(star.Alias+".*", ".")}})
	}
	left, err := s.bindFields(e.Args)
	if err != nil {
		return nil, err
	}
	fields = matching(fields, func(f *field) bool {
		return !slices.ContainsFunc(left, func(out *field) bool { return out.identity() == f.identity() })
	})
	for i, f := range fields {
		if s.use(f).joinKey {
			fields[i] = f.with(func(f *field) { f.joinKey = false })
		}
	}
	return fields, nil
}

func isSortKey(s *scope, _ any, _ *ast.Expr) bool {
	_, sorts := s.at.Op.(ast.Sort)
	return sorts
}

func ordinal(s *scope, op ast.Ordinal, _ *ast.Expr) ([]*field, error) {
	f, err := atPosition(s.fields, op)
	return []*field{f}, err
}

func atPosition[T any](columns []T, op ast.Ordinal) (none T, _ error) {
	if op.Position < 1 || op.Position > len(columns) {
		return none, fmt.Errorf("there is no column at position %d; they are from 1 to %d", op.Position, len(columns))
	}
	return columns[op.Position-1], nil
}
