package plan

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
)

// Format prints a plan from the top down, and then the given columns of it. Columns are numbered as they are made, and a
// node that comes again is named by its line.
func Format(root *Node, columns []*expr.Expr) string {
	f := &formatter{numbers: map[expr.ID]int{}, printed: map[*Node]int{}}
	for _, n := range bottomUp(root) {
		f.list(n.Made)
	}
	f.node(root, 0)
	return strings.Join(f.lines, "\n") + "\nResult " + f.list(columns) + "\n"
}

type formatter struct {
	lines   []string
	numbers map[expr.ID]int
	printed map[*Node]int
}

func (f *formatter) numbered(part *expr.Expr) *expr.Expr {
	if !part.IsColumn() {
		return nil
	}
	if f.numbers[part.ID] == 0 {
		f.numbers[part.ID] = len(f.numbers) + 1
	}
	name := part.Name
	if strings.ContainsAny(name, "( ") { // the line that makes it says as much
		name = ""
	}
	return expr.Column(part.ID, fmt.Sprintf("%s#%d", name, f.numbers[part.ID]), part.Type)
}

func (f *formatter) list(exprs []*expr.Expr) string {
	return fmt.Sprint(mapped(exprs, func(e *expr.Expr) *expr.Expr { return e.Replace(f.numbered) }))
}

func (f *formatter) node(n *Node, depth int) {
	line := strings.Repeat("  ", depth)
	if at := f.printed[n]; at > 0 {
		f.lines = append(f.lines, fmt.Sprint(line, "as on line ", at))
		return
	}
	line += reflect.TypeOf(n.Op).Name()
	inputs := n.Inputs
	for field, value := range reflect.ValueOf(replaceParts(n.Op, f.numbered)).Fields() {
		switch x := value.Interface().(type) {
		case *Body:
			line, inputs = line+" "+f.list(x.Columns), []*Node{x.Root()}
		case *Step:
			if field.Name == "Step" {
				inputs = append(inputs, x.Root)
			} else {
				line += " of the last round"
			}
		case [][]byte:
		case []Call:
			for _, call := range x {
				if line += " " + call.String(); call.Frame != (operator.WindowFrame{}) {
					line += strings.ReplaceAll(fmt.Sprint(call.Frame), fmt.Sprint(operator.Unbounded), "all")
				}
			}
		default:
			if text := fmt.Sprint(x); !value.IsZero() && strings.Trim(text, "[] ") != "" {
				line += " " + field.Name + "=" + text
			}
		}
	}
	if len(n.Made) > 0 {
		line += " -> " + f.list(n.Made)
	}
	f.lines = append(f.lines, line)
	f.printed[n] = len(f.lines)
	for _, input := range inputs {
		f.node(input, depth+1)
	}
}
