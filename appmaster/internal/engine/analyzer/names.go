package analyzer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/internal/conf"
)

// answersTo reports whether a name, which may follow the end of a qualifier, is f's.
func (f *field) answersTo(c ast.Column) bool {
	for n := len(c.Parts) - 1; n >= 0; n-- {
		if strings.EqualFold(f.name, strings.Join(c.Parts[n:], ".")) && endsWith(f.qualifier, c.Parts[:n]) {
			return true
		} else if !c.Dotted {
			break
		}
	}
	return false
}

func endsWith(qualifier, parts []string) bool {
	return len(parts) <= len(qualifier) && slices.EqualFunc(qualifier[len(qualifier)-len(parts):], parts, strings.EqualFold)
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
	answers := func(f *field) bool { return f.answersTo(c) && (!f.repeat || c.Of != nil) }
	if c.Of == nil {
		if shown = matching(r.mayAnswer(c), answers); len(shown) > 0 {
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
		found = matching(hidden, func(f *field) bool { return all || f.joinKey })
		if c.Of == nil && len(found) > 1 {
			if _, err := r.findBelow(c); err != nil {
				return nil, err
			}
			found = found[:1]
		}
	}
	switch {
	case len(found) == 0:
		return nil, nil
	case slices.ContainsFunc(found, func(f *field) bool { return f.identity() != found[0].identity() }):
		return nil, fmt.Errorf("%d columns are named %q (AMBIGUOUS_REFERENCE); give each side an alias and write \"alias.%s\", or rename one", len(found), c, found[0].name)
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
func (r *relation) require(parts ...string) (*field, error) {
	c := ast.Column{Parts: parts}
	f, err := r.find(c, false)
	if f == nil && err == nil {
		err = r.missing(c)
	}
	return f, err
}

var errNoColumn = errors.New("there is no column")

func (r *relation) missing(c ast.Column) error {
	names, hint, class := namesOf(r.fields), "", "WITH_SUGGESTION"
	if c.Of != nil && r.named(c.Parts[len(c.Parts)-1]) != nil {
		hint = " of that frame (it was replaced, or this is another frame's; use just its name for the one here)"
	} else if nearest := conf.Nearest(c.String(), names); nearest != "" {
		hint = fmt.Sprintf(" (did you mean %q?)", nearest)
	} else if len(names) == 0 {
		class = "WITHOUT_SUGGESTION"
	}
	return fmt.Errorf("%w %q%s; the columns are %.2000s (UNRESOLVED_COLUMN.%s)", errNoColumn, c, hint, fmt.Sprintf("%q", names), class)
}

// findColumn looks in the scope, among the earlier results of its list, and then in the query around it.
func findColumn(s *scope, c ast.Column, e *ast.Expr) (function.Value, error) {
	if name := s.fileColumnOf(e); name != "" {
		return s.fileColumn(name, e)
	}
	earlier, earlierErr := (&relation{fields: s.lateral}).find(c, false)
	if s.groups != nil && (earlier == nil || !s.having) { // a key would have matched already
		if f, err := s.groups.input.find(c, false); f != nil || err != nil {
			return function.Value{}, cmp.Or(err, notGrouped(c.String()))
		}
	}
	f, err := s.find(c, s.seesHidden)
	switch {
	case err != nil:
		return function.Value{}, err
	case f != nil:
		return s.use(f).value(), nil
	case earlierErr != nil:
		return function.Value{}, earlierErr
	case earlier != nil:
		earlier.column = s.column(earlier.column, earlier.name) // as it is already, unless it is volatile
		return earlier.value(), nil
	}
	if call := callWithoutBrackets(c); call != nil {
		return s.bind(call)
	} else if s.outer != nil && !(s.seesHidden && s.hasBelow(c)) {
		if v, err := s.bindOuter(e); !errors.Is(err, errNoColumn) {
			return v, err
		}
	}
	if s.groups != nil {
		return function.Value{}, s.groups.input.missing(c)
	}
	return function.Value{}, s.missing(c)
}

const groupingIDColumn = "grouping__id"

// callWithoutBrackets returns what a name means where there is no such column, or nil.
func callWithoutBrackets(c ast.Column) *ast.Expr {
	switch name := strings.ToLower(c.String()); name {
	case "current_date", "current_timestamp", "current_time", "current_user":
		return ast.NewCall(name)
	case "user", "session_user":
		return ast.NewCall("current_user")
	case groupingIDColumn:
		return ast.NewCall("grouping_id")
	}
	return nil
}

func isOwnColumn(s *scope, op any, _ *ast.Expr) bool {
	f, _ := s.find(op.(ast.Column), s.seesHidden)
	return f != nil && s.groups == nil
}

func passColumn(s *scope, c ast.Column, _ *ast.Expr) ([]*field, error) {
	f, err := s.find(c, s.seesHidden)
	if err != nil {
		return nil, err
	}
	return []*field{s.use(f.speltAs(c))}, nil
}

// speltAs returns f in view as it is, but spelt as the query spells it.
func (f *field) speltAs(c ast.Column) *field {
	name := c.Parts[len(c.Parts)-1]
	if whole := c.String(); len(f.name) <= len(whole) && strings.EqualFold(whole[len(whole)-len(f.name):], f.name) && c.Dotted {
		name = whole[len(whole)-len(f.name):]
	}
	if name == f.name && !f.joinKey {
		return f
	}
	return f.with(func(f *field) { f.name, f.joinKey = name, false })
}

func isSortKey(s *scope, _ any, _ *ast.Expr) bool {
	_, sorts := s.at.Op.(ast.Sort)
	return sorts
}

func ordinal(s *scope, op ast.Ordinal, _ *ast.Expr) ([]*field, error) {
	f, err := atPosition(s.fields, op, "ORDER_BY")
	return []*field{f}, err
}

func atPosition[T any](columns []T, op ast.Ordinal, clause string) (none T, _ error) {
	if op.Position < 1 || op.Position > len(columns) {
		return none, fmt.Errorf("there is no column at position %d; they are from 1 to %d (%s_POS_OUT_OF_RANGE)", op.Position, len(columns), clause)
	}
	return columns[op.Position-1], nil
}
