package expr

import (
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// OpVariance takes a list of a count, a mean and a sum of squared deviations, and what to take off the count: 1 for a
// sample, 0 for a population. OpDeviation is its square root.
const OpVariance, OpDeviation = "variance_of_moments", "deviation_of_moments"

func init() {
	for _, op := range []string{OpVariance, OpDeviation} {
		register(op, function{bind: takes(vector.Double, vector.List(vector.Double), vector.Double), kernel: variance, total: true})
	}
}

func variance(call *Expr) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		for i, span := range args[0].Spans {
			moments, lost := args[0].Elems.Floats[span.Start:span.End], args[1].Floats[i]
			if out.IsNull(i) || moments[0] <= lost {
				out.SetNull(i)
			} else if out.Floats[i] = moments[2] / (moments[0] - lost); call.Op == OpDeviation {
				out.Floats[i] = math.Sqrt(out.Floats[i])
			}
		}
		return nil
	}
}
