package textvalue_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

func TestNumbersAreReadAsJavaReadsThem(t *testing.T) {
	for text, want := range map[string]bool{"-2147483648": true, "+7": true, "2147483648": false, " 7": false, "7.0": false, "": false} {
		if n, ok := textvalue.Int([]byte(text), vector.Int32); ok != want || ok && fmt.Sprint(n) != strings.TrimPrefix(text, "+") {
			t.Errorf("the int %q gave %d, %v", text, n, ok)
		}
	}
	for text, want := range map[string]float64{" 1.5 ": 1.5, "2d": 2, "1e999": math.Inf(1)} {
		if x, ok := textvalue.Float([]byte(text), vector.Double); !ok || x != want {
			t.Errorf("the double %q gave %v, %v", text, x, ok)
		}
	}
	for text, want := range map[string][2]int{"12.50": {4, 2}, "1e3": {1, -3}} {
		if precision, scale, ok := textvalue.Digits([]byte(text)); !ok || [2]int{precision, scale} != want {
			t.Errorf("%q has the precision %d and the scale %d (%v)", text, precision, scale, ok)
		}
	}
}
