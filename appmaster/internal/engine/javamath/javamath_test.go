package javamath

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var samples = flag.Int("samples", 1500, "how many arguments of each function to compare with Java")

// Those of package math are here because the engine relies on their being as near to Java's.
var functions = map[string]any{
	"StrictMath.log": Log, "StrictMath.log10": Log10, "StrictMath.exp": Exp, "StrictMath.pow": Pow, "StrictMath.log1p": math.Log1p, "StrictMath.expm1": math.Expm1,
	"Math.sinh": Sinh, "Math.cosh": Cosh, "Math.tanh": Tanh, "Math.asin": Asin, "Math.acos": Acos, "Math.atan": Atan, "Math.atan2": Atan2,
	"Math.hypot": Hypot, "Math.cbrt": Cbrt, "Math.sin": Sin, "Math.cos": Cos, "Math.tan": Tan,
}

var exactly = []string{"StrictMath.exp", "StrictMath.log1p", "StrictMath.expm1", "Math.sinh", "Math.cosh", "Math.tanh"}

func argument(r *rand.Rand) float64 {
	special := []float64{0, 1, 2, 0.5, 3, 10, 710, 1e-310, 1e300, math.Pi, math.Pi / 2, math.Inf(1), math.NaN(), 1 + 1e-9, 1e10}
	x := []float64{special[r.IntN(len(special))], r.Float64(), 4 * r.Float64(), float64(r.IntN(1000)), math.Exp(10 * r.NormFloat64()), math.Float64frombits(r.Uint64())}
	return math.Copysign(x[r.IntN(len(x))], r.Float64()-0.3)
}

func TestValuesAreJavasUpToTheLastDigit(t *testing.T) {
	if _, err := exec.LookPath("javac"); err != nil {
		t.Skip("needs a JDK")
	}
	var (
		calls []string
		ours  []float64
	)
	r, bits := rand.New(rand.NewPCG(1, 2)), func(x float64) int64 { return int64(math.Float64bits(x)) }
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		for range *samples {
			switch x, y := argument(r), argument(r); f := functions[name].(type) {
			case func(float64) float64:
				calls, ours = append(calls, fmt.Sprint(name, " ", bits(x))), append(ours, f(x))
			case func(float64, float64) float64:
				calls, ours = append(calls, fmt.Sprint(name, " ", bits(x), bits(y))), append(ours, f(x, y))
			}
		}
	}
	command := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "testdata/Values.java")
	command.Stdin = strings.NewReader(strings.Join(calls, "\n"))
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	neighbours := map[string]int{}
	for i, line := range strings.Fields(string(output)) {
		name, _, _ := strings.Cut(calls[i], " ")
		javas, _ := strconv.ParseInt(line, 10, 64)
		switch java, off := math.Float64frombits(uint64(javas)), javas-bits(ours[i]); {
		case off == 0 || math.IsNaN(java) && math.IsNaN(ours[i]):
		case max(off, -off) <= 2 && !slices.Contains(exactly, name):
			neighbours[name]++
		default:
			t.Errorf("%s is %v, not %v", calls[i], java, ours[i])
		}
	}
	t.Logf("of %d each, the last digit differs in %v", *samples, neighbours)
}
