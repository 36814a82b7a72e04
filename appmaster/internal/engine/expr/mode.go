package expr

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// Mode is the settings on which the types and the values of expressions depend. The zero value is ANSI mode in UTC.
type Mode struct {
	Zone string // of the session, or empty for UTC
	// Legacy is Spark with ANSI mode off: integers wrap around, most other failures give null, and strings mix more freely.
	Legacy bool
	// KeepsScale has arithmetic on decimals give up digits before the point, and not after it, when there are too many.
	KeepsScale bool
}

var ansi Mode

// ModeOf reads a session's settings.
func ModeOf(values settings.Values) Mode {
	m := Mode{Legacy: !settings.ANSI.Get(values)}
	m.KeepsScale = strings.EqualFold(strings.TrimSpace(values[settings.PrecisionLoss]), "false")
	if zone := settings.TimeZone.Get(values); zone != time.UTC {
		m.Zone = zone.String()
	}
	return m
}

// Strict is m in ANSI mode, for conversions that the job didn't ask for.
func (m Mode) Strict() Mode { return Mode{Zone: m.Zone, KeepsScale: m.KeepsScale} }

// Location is the session's time zone.
func (m Mode) Location() *time.Location {
	if m.Zone == "" {
		return time.UTC
	}
	zone, err := vector.LoadZone(m.Zone)
	if err != nil {
		panic(fmt.Sprintf("the session's time zone was checked on the driver, but here %v", err))
	}
	return zone
}

var (
	errDivideByZero    = errors.New("division by zero (DIVIDE_BY_ZERO); use try_divide")
	errRemainderByZero = errors.New("remainder by zero (REMAINDER_BY_ZERO); use try_mod")
)

func overflow(t vector.Type) error {
	if t.IsInterval() {
		return fmt.Errorf("the result doesn't fit %v (INTERVAL_ARITHMETIC_OVERFLOW)", t)
	}
	if t.Kind == vector.KindDecimal {
		return overflowOfClass(t, "NUMERIC_VALUE_OUT_OF_RANGE")
	}
	return overflowOfClass(t, "ARITHMETIC_OVERFLOW")
}

func overflowOfClass(t vector.Type, class string) error {
	return fmt.Errorf("the result doesn't fit %v (%s); cast to a wider type first", t, class)
}

// divideByZero deals with row i. Intervals are strict in either mode.
func (m Mode) divideByZero(op string, out *vector.Vector, i int) error {
	switch {
	case out.Type.IsInterval():
		return errIntervalByZero
	case m.Legacy:
		out.SetNull(i)
		return nil
	case isRemainder(op):
		return errRemainderByZero
	}
	return errDivideByZero
}

// setExact sets row i to x, or deals with its overflow. ok is false if x has overflowed already.
func (m Mode) setExact(out *vector.Vector, i int, x vector.Int128, ok bool) error {
	switch {
	case ok && fits(x, out.Type):
		out.SetDecimal(i, x)
	case !m.Legacy || out.Type.IsInterval():
		return overflow(out.Type)
	case out.Type.IsInteger():
		out.Ints[i] = wrap(int64(x.Lo), out.Type)
	default:
		out.SetNull(i)
	}
	return nil
}

// nullIfLegacy is perRow for a function whose failures are nulls without ANSI mode.
func nullIfLegacy(set func(out *vector.Vector, args []*vector.Vector, i int) error) func(*Expr) Kernel {
	return func(call *Expr) Kernel {
		if !call.Mode.Legacy {
			return perRow(set)
		}
		return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
			if set(out, args, i) != nil {
				out.SetNull(i)
			}
			return nil
		})
	}
}
