package console

import (
	"fmt"
	"strings"

	pb "github.com/bobbin/bobbin/proto"
)

// Bars reads like "tasks [=====     ] 52/100, 4 running, 1 failed".
func Bars(progress *pb.Progress) string {
	const width = 20
	var bars []string
	for _, bar := range progress.GetBars() {
		filled := min(max(0, int(width*bar.Done/max(bar.Total, 1))), width)
		line := fmt.Sprintf("%s [%-*s] %d/%d", bar.Label, width, strings.Repeat("=", filled), bar.Done, bar.Total)
		if bar.Running > 0 {
			line += fmt.Sprintf(", %d running", bar.Running)
		}
		if bar.Failed > 0 {
			line += fmt.Sprintf(", %d failed", bar.Failed)
		}
		bars = append(bars, line)
	}
	return strings.Join(bars, "  ")
}
