package plan

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// Recursion makes a column for each of its Anchor's. It has those rows, and then round after round those that its step
// makes of the last round's, until there are none.
type Recursion struct {
	Anchor *Body
	Step   *Step
	// It fails beyond these, unless they are negative.
	MostRounds, MostRows int64
	Limit                int64 // unless 0, it may stop once it has that many rows
}

func (Recursion) isOp() {}

// Step is the analyzer's plan of a recursion's round. A Checkpoint that stores the Step itself stands for the last round.
type Step struct {
	Root    *Node
	Columns []*expr.Expr
}

func (*Step) String() string { return "recursion" }

// After returns the plan of the round that follows the rows of a checkpoint.
func (s *Step) After(last Checkpoint) *Node {
	replaced := map[*Node]*Node{}
	for _, n := range bottomUp(s.Root) {
		if op, ok := n.Op.(Checkpoint); ok && op.Stored == s {
			replaced[n] = New(last, n.Made)
		} else {
			replaced[n] = n.mapInputs(func(input *Node) *Node { return replaced[input] })
		}
	}
	return replaced[s.Root]
}

// RunsAlone reports whether a plan needs nothing from around it: no outer column, and no last round but that of step.
func (n *Node) RunsAlone(step *Step) bool {
	return !slices.ContainsFunc(bottomUp(n), func(n *Node) bool {
		op, _ := n.Op.(Checkpoint)
		other, isRound := op.Stored.(*Step)
		return isRound && other != step || n.any(UsesOuter)
	})
}
