// Package figure is how a benchmark reports a row of docs/performance.md.
//
//	figure.Row{
//		Feature: "Sort", Via: figure.GoAPI, Size: "100 million rows",
//		Bobbin: figure.Time(ours), Peer: "Spark", Theirs: figure.Time(sparks),
//	}.Report()
package figure

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// Mark starts each line that reports a row.
const Mark = "figure: "

// Header goes above the rows, in Markdown.
const Header = "| What | Through | Size | bobbin | Peer or limit | Its figure | bobbin's lead |\n|---|---|---|--:|---|--:|--:|"

// Interface is the way that a user reaches a feature.
type Interface string

// The interfaces.
const (
	CLI     Interface = "CLI"
	GoAPI   Interface = "Go API"
	PySpark Interface = "PySpark"
	GRPC    Interface = "gRPC"
	YARN    Interface = "YARN protocol"
	Spark   Interface = "Spark protocol"
	Web     Interface = "web"
	// InProcess is for a core that is timed with no daemon around it.
	InProcess Interface = "in process"
)

// Row is one feature at one size. To show growth, report it at each size in turn, under the same Feature.
type Row struct {
	Feature string
	Via     Interface
	Size    string
	Bobbin  Amount
	// Peer names what was measured beside bobbin: another system, or a limit such as "limit: cat". It may be empty.
	Peer   string
	Theirs Amount
}

// Report prints the row.
func (r Row) Report() { fmt.Println("\n" + Mark + r.String()) } // The testing package leaves lines unfinished.

// ReportByFeature takes the same features' rows at each of several sizes, and reports each feature's sizes together.
func ReportByFeature(bySize [][]Row) {
	for i := 0; len(bySize) > 0 && i < len(bySize[0]); i++ {
		for _, rows := range bySize {
			rows[i].Report()
		}
	}
}

func (r Row) String() string {
	lead := ""
	if r.Theirs.text != "" {
		ratio := r.Theirs.value / r.Bobbin.value
		if r.Bobbin.moreIsBetter {
			ratio = 1 / ratio
		}
		lead = digits(ratio, 2) + "x"
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s | %s |", r.Feature, r.Via, r.Size, r.Bobbin.text, r.Peer, r.Theirs.text, lead)
}

// Amount is a measured value.
type Amount struct {
	value        float64
	text         string
	moreIsBetter bool
}

// Time is how long something took.
func Time(took time.Duration) Amount {
	if took < time.Second {
		return Amount{value: took.Seconds(), text: digits(took.Seconds()*1000, 3) + " ms"}
	}
	return Amount{value: took.Seconds(), text: digits(took.Seconds(), 3) + " s"}
}

// Memory is how much of it was held.
func Memory(mebibytes float64) Amount { return Cost(mebibytes, "MiB") }

// Rate is an amount of which more is better, in a unit such as "grants/s".
func Rate(value float64, unit string) Amount {
	rate := Cost(value, unit)
	rate.moreIsBetter = true
	return rate
}

// Cost is any other amount of which less is better.
func Cost(value float64, unit string) Amount {
	return Amount{value: value, text: digits(value, 3) + " " + unit}
}

// Median times each of several runs, and returns the middle one.
func Median(runs int, run func()) time.Duration {
	took := make([]time.Duration, runs)
	for i := range took {
		began := time.Now()
		run()
		took[i] = time.Since(began)
	}
	return Middle(took)
}

// Middle returns the median of some times.
func Middle(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// digits rounds to significant digits, but never inside a whole number below a thousand.
func digits(value float64, significant int) string {
	if math.Abs(value) >= 100 {
		significant = 3
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', significant, 64), 64)
	return humanize.Commaf(rounded)
}
