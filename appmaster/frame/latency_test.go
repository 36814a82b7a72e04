package frame_test

import "testing"

// BenchmarkTinyJobs measures what planning and scheduling cost.
func BenchmarkTinyJobs(b *testing.B) {
	s, _ := start(b)
	b.Run("count of one task", func(b *testing.B) {
		for b.Loop() {
			if n, err := s.Range(0, 1).Count(b.Context()); n != 1 || err != nil {
				b.Fatal(n, err)
			}
		}
	})
	b.Run("revenue", func(b *testing.B) {
		for b.Loop() {
			wantRows(b, revenue(s), "11 100", "10 25.5", "- 1")
		}
	})
	b.Run("count of 10000 tasks", func(b *testing.B) {
		for b.Loop() {
			if n, err := s.Range(0, 10_000, 10_000).Count(b.Context()); n != 10_000 || err != nil {
				b.Fatal(n, err)
			}
		}
	})
}
