package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
)

// Percent is a number from 0 to 100 that as text reads "12.5%".
type Percent float64

func (p Percent) String() string { return strconv.FormatFloat(float64(p), 'g', 10, 64) + "%" }

// MarshalText implements encoding.TextMarshaler.
func (p Percent) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. It wants the sign, since 0.5 could mean a half or 0.5%.
func (p *Percent) UnmarshalText(text []byte) error {
	number, signed := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !signed || err != nil || !(n >= 0 && n <= 100) {
		return fmt.Errorf("%q is not a percentage from 0%% to 100%%; write it as 25%% or 12.5%%", text)
	}
	*p = Percent(n)
	return nil
}

// Share is a part of the cluster: a percentage of the whole ("50%") or a fixed amount ("cores=8,memory=32g").
// The zero value ("none") is no setting at all.
type Share struct {
	Percent Percent
	Amount  resource.Amount
	// Percents are for a cap that gives some resources a percentage each: "cores=30%,memory=55%,gpu=0".
	Percents map[string]Percent
}

// IsZero reports whether nothing is set.
func (s Share) IsZero() bool {
	return s.Percent == 0 && s.Amount.Cores == 0 && s.Amount.MemoryMiB == 0 && len(s.Amount.Named)+len(s.Percents) == 0
}

func (s Share) hasPercent() bool { return s.Percent > 0 || len(s.Percents) > 0 }

// quantities lists the resources that a fixed amount names. A named one may be there as zero, to cap it at none.
func (s Share) quantities() map[string]int64 {
	named := map[string]int64{}
	maps.Copy(named, s.Amount.Named)
	if s.Amount.Cores > 0 {
		named[coresName] = s.Amount.Cores
	}
	if s.Amount.MemoryMiB > 0 {
		named[memoryName] = s.Amount.MemoryMiB
	}
	return named
}

// exceeds reports whether s is more than bound on a cluster of any size.
func (s Share) exceeds(bound Share) bool {
	const rounding = 1e-6
	mine := s.quantities()
	for name, limit := range bound.quantities() {
		if mine[name] > limit {
			return true
		}
	}
	return bound.Percent > 0 && s.Percent > bound.Percent+rounding
}

func (s Share) String() string {
	var parts []string
	if s.Percent > 0 {
		parts = append(parts, s.Percent.String())
	}
	if s.Amount.Cores > 0 {
		parts = append(parts, fmt.Sprintf("cores=%d", s.Amount.Cores))
	}
	if s.Amount.MemoryMiB > 0 {
		size, _ := (conf.Size(s.Amount.MemoryMiB) * conf.MiB).MarshalText()
		parts = append(parts, "memory="+string(size))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Amount.Named)) {
		parts = append(parts, fmt.Sprintf("%s=%d", name, s.Amount.Named[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Percents)) {
		parts = append(parts, fmt.Sprintf("%s=%v", name, s.Percents[name]))
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ",")
}

// MarshalText implements encoding.TextMarshaler.
func (s Share) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Share) UnmarshalText(text []byte) error {
	clean := strings.ToLower(strings.TrimSpace(string(text)))
	*s = Share{}
	switch {
	case clean == "none":
		return nil
	case strings.Contains(clean, "="):
		return s.parseByResource(clean)
	case !strings.HasSuffix(clean, "%"):
		return fmt.Errorf("%q is not a share of the cluster; write it as 50%% or cores=8,memory=32g, or none", text)
	}
	if err := s.Percent.UnmarshalText(text); err != nil || s.Percent > 0 {
		return err
	}
	return errZeroShare(clean)
}

// A cap of zero must not be mistaken for no cap.
func errZeroShare(text string) error {
	return fmt.Errorf("%q: write none for no guarantee or no cap; to keep work out of a queue, stop it", text)
}

// parseByResource reads a percentage as an amount of 1 at first, which checks its name along with the others.
func (s *Share) parseByResource(text string) error {
	parts := strings.Split(text, ",")
	for i, part := range parts {
		if name, value, _ := strings.Cut(part, "="); strings.Contains(value, "%") {
			var percent Percent
			if err := percent.UnmarshalText([]byte(value)); err != nil || percent == 0 {
				return cmp.Or(err, errZeroShare(part))
			}
			s.Percents = maps.Collect(maps.All(s.Percents))
			s.Percents[strings.TrimSpace(name)], parts[i] = percent, name+"=1"
		}
	}
	if err := s.parseAmount(strings.Join(parts, ",")); err != nil {
		return err
	}
	fixed := s.quantities()
	for name := range s.Percents {
		if fixed[name] == 0 {
			return fmt.Errorf("%s can't be a percentage", name)
		}
		delete(fixed, name)
	}
	s.Amount = amountOf(fixed)
	return nil
}

// amountOf undoes quantities.
func amountOf(quantities map[string]int64) resource.Amount {
	amount := resource.Amount{Cores: quantities[coresName], MemoryMiB: quantities[memoryName]}
	delete(quantities, coresName)
	if delete(quantities, memoryName); len(quantities) > 0 {
		amount.Named = quantities
	}
	return amount
}

func (s *Share) parseAmount(text string) (err error) {
	if s.Amount, err = resource.Parse(text); err != nil {
		return err
	}
	given, seen := s.quantities(), map[string]bool{}
	for part := range strings.SplitSeq(text, ",") {
		name, _, _ := strings.Cut(part, "=")
		switch name = strings.TrimSpace(name); {
		case seen[name]:
			return fmt.Errorf("%q gives %s twice", text, name)
		case given[name] > 0:
		case name == coresName || name == memoryName:
			return errZeroShare(part)
		case s.Amount.Named == nil:
			s.Amount.Named = map[string]int64{name: 0}
		default:
			s.Amount.Named[name] = 0
		}
		seen[name] = true
	}
	return s.Amount.Check()
}
