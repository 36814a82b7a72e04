package task

import "fmt"

// MaxTasks is the most tasks, or partitions, that a stage may have.
const MaxTasks = 1 << 24

// Check refuses a stage that is malformed, or reads one that is.
func (s *Stage) Check() error { return s.check(map[*Stage]bool{}) }

func (s *Stage) check(seen map[*Stage]bool) error {
	if seen[s] {
		return nil
	}
	seen[s] = true
	if min(s.Tasks, s.Partitions) < 0 || max(s.Tasks, s.Partitions) > MaxTasks {
		return fmt.Errorf("stage %q has %d tasks and %d partitions; the limit is %d of each, so use fewer partitions", s.Name, s.Tasks, s.Partitions, MaxTasks)
	}
	if !s.eachHas(s.Payloads == nil, len(s.Payloads)) || !s.eachHas(s.InputBytes == nil, len(s.InputBytes)) || !s.eachHas(s.Blocks == nil, len(s.Blocks)) {
		return fmt.Errorf("stage %q: Payloads, InputBytes and Blocks must be nil or have an entry for each of its %d tasks", s.Name, s.Tasks)
	}
	for i, input := range s.Inputs {
		if !s.canRead(input) {
			return fmt.Errorf("stage %q: input %d is not a map stage that has a range for each of its %d tasks", s.Name, i, s.Tasks)
		}
		if err := input.Stage.check(seen); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stage) eachHas(absent bool, entries int) bool { return absent || entries == s.Tasks }

func (s *Stage) canRead(in Input) bool {
	if in.Stage == nil || in.Stage.Partitions == 0 || !s.eachHas(len(in.Ranges) <= 1, len(in.Ranges)) {
		return false
	}
	for _, r := range in.Ranges {
		if min(r.From, r.FromMap) < 0 || r.From > r.To || r.To > in.Stage.Partitions || r.FromMap > r.ToMap || r.ToMap > in.Stage.Tasks {
			return false
		}
	}
	return len(in.Ranges) > 0 || s.Tasks <= in.Stage.Partitions
}
