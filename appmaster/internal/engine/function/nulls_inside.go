package function

import (
	"strings"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// Spark knows of some elements and fields that they are never null, which decides whether what is taken out of them is
// nullable. The rules here follow that for the common functions. Whatever else is inside a value may be null.

// insideRule gives the Nulls of the children of a call's result, or nil.
type insideRule func(args []Value) []expr.Nulls

var insideRules = sync.OnceValue(func() map[*Function]insideRule {
	never := expr.Nulls{Never: true}
	rules := map[*Function]insideRule{}
	add := func(names string, rule insideRule) {
		for name := range strings.FieldsSeq(names) {
			if f, err := Lookup(name); err == nil {
				rules[f] = rule
			}
		}
	}
	add("array", func(args []Value) []expr.Nulls { return []expr.Nulls{anyOf(each(args, 0, 1))} })
	add("map", func(args []Value) []expr.Nulls { return []expr.Nulls{never, anyOf(each(args, 1, 2))} })
	add("struct", func(args []Value) []expr.Nulls { return each(args, 0, 1) })
	add("named_struct", func(args []Value) []expr.Nulls { return each(args, 1, 2) })
	add("array_repeat", func(args []Value) []expr.Nulls { return each(args[:1], 0, 1) })
	add("split sequence arrays_zip", func([]Value) []expr.Nulls { return []expr.Nulls{never} })
	add("collect_list collect_set array_agg", func(args []Value) []expr.Nulls { return []expr.Nulls{{Never: true, Inside: args[0].Inside}} })
	add("array_compact", func(args []Value) []expr.Nulls { return []expr.Nulls{{Never: true, Inside: args[0].Child(0).Inside}} })
	add("slice sort_array array_sort shuffle reverse array_distinct array_except array_remove filter map_filter",
		func(args []Value) []expr.Nulls { return args[0].Inside })
	add("concat array_union map_concat", func(args []Value) []expr.Nulls { return anyOf(each(args, 0, 1)).Inside })
	add("array_intersect", func(args []Value) []expr.Nulls {
		return []expr.Nulls{{Never: args[0].Child(0).Never || args[1].Child(0).Never}}
	})
	add("flatten get", func(args []Value) []expr.Nulls { return args[0].Child(0).Inside })
	add("map_from_arrays", func(args []Value) []expr.Nulls { return []expr.Nulls{never, args[1].Child(0)} })
	add("map_from_entries", func(args []Value) []expr.Nulls { return []expr.Nulls{never, args[0].Child(0).Child(1)} })
	add("map_entries", func(args []Value) []expr.Nulls {
		return []expr.Nulls{{Never: true, Inside: []expr.Nulls{never, args[0].Child(1)}}}
	})
	add(GetItem+" element_at try_element_at", func(args []Value) []expr.Nulls { return itemNulls(args).Inside })
	return rules
})

// withInside adds to a call's result what is known of the nulls inside it.
func (f *Function) withInside(result *expr.Expr, args []Value) *expr.Expr {
	if rule := insideRules()[f]; rule != nil && result.Type.IsNested() {
		return result.WithInside(rule(args))
	}
	return result
}

// each has the Nulls of every so many arguments, from the first on.
func each(args []Value, first, step int) (all []expr.Nulls) {
	for k := first; k < len(args); k += step {
		all = append(all, expr.Nulls{Never: !args[k].Nullable, Inside: args[k].Inside})
	}
	return all
}

func anyOf(all []expr.Nulls) expr.Nulls {
	if len(all) == 0 {
		return expr.Nulls{Never: true}
	}
	either := all[0]
	for _, n := range all[1:] {
		either = either.Or(n)
	}
	return either
}

// itemNulls is the Nulls of a call of GetItem.
func itemNulls(args []Value) expr.Nulls {
	of, key := args[0], args[1]
	fieldOf := func(t vector.Type, structs expr.Nulls) expr.Nulls {
		field := structs.Child(t.Fields().Index(key.Value.StringAt(0)))
		return expr.Nulls{Never: structs.Never && field.Never, Inside: field.Inside}
	}
	switch t := of.Type; {
	case t.Kind == vector.KindStruct:
		return fieldOf(t, expr.Nulls{Never: !of.Nullable, Inside: of.Inside})
	case t.Kind == vector.KindList && key.Type.Kind == vector.KindString:
		return expr.Nulls{Never: !of.Nullable, Inside: []expr.Nulls{fieldOf(*t.Elem, of.Child(0))}}
	}
	return expr.Nulls{Inside: of.Child(len(of.Type.Children()) - 1).Inside}
}
