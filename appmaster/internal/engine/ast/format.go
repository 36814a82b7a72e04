package ast

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Format prints a line for each different relation in r, inputs first.
//
//	#1 Range End=9 Step=1 Partitions=2
//	#2 Filter(#1) Condition=(id > 3)
func Format(r *Relation) string {
	p := newPrinter()
	p.number(r)
	return p.text.String()
}

// Equal reports whether two trees are the same query, wherever they were written. A table equals only itself.
func Equal(a, b *Relation) bool {
	p := newPrinter()
	return p.number(a) == p.number(b)
}

// printer leaves out nothing that tells two queries apart, so relations are equal if their lines are.
type printer struct {
	text     strings.Builder
	byNode   map[*Relation]int
	byLine   map[string]int
	pointers map[any]int
}

func newPrinter() *printer {
	return &printer{byNode: map[*Relation]int{}, byLine: map[string]int{}, pointers: map[any]int{}}
}

func (p *printer) number(r *Relation) int {
	if n, ok := p.byNode[r]; ok {
		return n
	}
	line := reflect.TypeOf(r.Op).Name()
	if len(r.Inputs) > 0 {
		line += "(" + p.list(reflect.ValueOf(r.Inputs)) + ")"
	}
	line = strings.TrimSpace(line + " " + p.fields(reflect.ValueOf(r.Op)))
	if r.Fixed != nil {
		line += fmt.Sprint(" under ", *r.Fixed)
	}
	if p.byLine[line] == 0 {
		p.byLine[line] = len(p.byLine) + 1
		fmt.Fprintf(&p.text, "#%d %s\n", p.byLine[line], line)
	}
	p.byNode[r] = p.byLine[line]
	return p.byNode[r]
}

func (p *printer) fields(v reflect.Value) string {
	var parts []string
	for field, value := range v.Fields() {
		if !value.IsZero() && field.Type != reflect.TypeFor[Site]() {
			parts = append(parts, field.Name+"="+p.value(value))
		}
	}
	return strings.Join(parts, " ")
}

func (p *printer) list(v reflect.Value) string {
	parts := make([]string, v.Len())
	for i := range parts {
		parts[i] = p.value(v.Index(i))
	}
	return strings.Join(parts, ", ")
}

func (p *printer) value(v reflect.Value) string {
	switch x := v.Interface().(type) {
	case *Relation:
		return fmt.Sprint("#", p.number(x))
	case *Expr:
		return p.expr(x)
	case *Frame:
		if x.FromValue != nil || x.ToValue != nil {
			return "{" + p.fields(v.Elem()) + "}"
		}
		return fmt.Sprintf("{From:%d To:%d Range:%v}", x.From, x.To, x.Range)
	case *int:
		return strconv.Itoa(*x)
	case vector.Type:
		return x.String()
	case []byte:
		return fmt.Sprintf("%x", sha256.Sum256(x))
	case error:
		return strconv.Quote(x.Error())
	}
	switch v.Kind() {
	case reflect.String:
		return Quoted(v.String())
	case reflect.Slice:
		return "[" + p.list(v) + "]"
	case reflect.Struct:
		return "{" + p.fields(v) + "}"
	case reflect.Interface:
		return fmt.Sprintf("%q@%d", fmt.Sprint(v.Interface()), p.identity(v))
	}
	return fmt.Sprint(v.Interface())
}

// identity numbers the tables and the like that are no plain data. One that Go can't compare equals nothing else.
func (p *printer) identity(v reflect.Value) int {
	var key any = new(int)
	if v.Comparable() {
		key = v.Interface()
	}
	if p.pointers[key] == 0 {
		p.pointers[key] = len(p.pointers) + 1
	}
	return p.pointers[key]
}

// String reads like SQL.
func (e *Expr) String() string { return newPrinter().expr(e) }

func (p *printer) expr(e *Expr) string {
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		args[i] = p.expr(arg)
	}
	switch op := e.Op.(type) {
	case Column:
		parts := make([]string, len(op.Parts))
		for i, part := range op.Parts {
			parts[i] = Quoted(part)
		}
		if op.Of != nil {
			return fmt.Sprintf("#%d.%s", p.number(op.Of), strings.Join(parts, "."))
		}
		return strings.Join(parts, ".")
	case Literal:
		return literal(op.Value)
	case Call:
		if op.Filtered || op.Ordered > 0 || op.IgnoreNulls || op.Seed != 0 {
			break
		} else if op.Distinct {
			return op.Name + "(DISTINCT " + strings.Join(args, ", ") + ")"
		} else if len(args) == 2 && !strings.ContainsFunc(op.Name, unicode.IsLower) {
			return "(" + args[0] + " " + op.Name + " " + args[1] + ")"
		}
		return op.Name + "(" + strings.Join(args, ", ") + ")"
	case Cast:
		return fmt.Sprintf("%s(%s AS %v)", map[bool]string{false: "CAST", true: "TRY_CAST"}[op.Try], args[0], op.To)
	case Alias:
		return args[0] + " AS " + p.list(reflect.ValueOf(op.Names))
	}
	return fmt.Sprintf("%s{%s}(%s)", reflect.TypeOf(e.Op).Name(), p.fields(reflect.ValueOf(e.Op)), strings.Join(args, ", "))
}

// Quoted returns a name as SQL must write it.
func Quoted(name string) string {
	if name == "" || unicode.IsDigit(rune(name[0])) || strings.EqualFold(name, "null") ||
		strings.ContainsFunc(name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		return "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	return name
}

func literal(v *vector.Vector) string {
	switch {
	case v.Type.Kind == vector.KindNull:
		return "NULL"
	case v.IsNull(0):
		return v.Type.String() + " NULL"
	case v.Type.Kind == vector.KindInt32:
		return string(v.AppendText(nil, 0))
	case v.Type.Kind == vector.KindString:
		return strconv.Quote(v.StringAt(0))
	case v.Type.Layout() >= vector.LayoutList: // whose text doesn't tell a null from "null", or where a string ends
		encoded := new(vector.Encoder).Encode(nil, &vector.Batch{Columns: []*vector.Vector{v}, Len: 1}, nil)
		return fmt.Sprintf("%v %q %.8x", v.Type, v.AppendText(nil, 0), sha256.Sum256(encoded))
	}
	return fmt.Sprintf("%v %q", v.Type, v.AppendText(nil, 0))
}
