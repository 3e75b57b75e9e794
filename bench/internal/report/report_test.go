package report_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/eddy/eddy/bench/internal/report"
)

func ExampleJudge() {
	latency := report.Metric{Name: "p50", Unit: report.Seconds}
	rate := report.Metric{Name: "writes", Unit: report.PerSecond}
	size := report.Metric{Name: "bytes", Unit: report.Bytes}
	growth := report.Metric{Name: "growth", Unit: report.Times}
	server := []report.Figures{
		{latency: 0.9, rate: 9000, size: 160, growth: 1.2},
		{latency: 0.0004, rate: 8000, size: 160, growth: 1.7},
		{latency: 0.0005, rate: 7000, size: 160, growth: 1.6},
	}
	peer := []report.Figures{{latency: 0.002, rate: 1000, size: 16000, growth: 10}}

	err := report.WriteTable(os.Stdout, []report.Row{
		report.Judge("a", report.Target{Metric: latency, Lead: 4}, server, peer),
		report.Judge("a", report.Target{Metric: rate, Lead: 10}, server, peer),
		report.Judge("a", report.Target{Metric: size}, server, peer),
		report.Judge("a", report.Target{Metric: growth, AtMost: 1.5}, server, peer),
		report.Judge("alone", report.Target{Metric: latency, Lead: 4}, server, nil),
		report.Judge("alone", report.Target{Metric: growth, AtLeast: 0.9}, server, nil),
		report.Judge("failed", report.Target{Metric: growth, AtMost: 1.5}, nil, peer),
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// scenario  metric  server  peer     ratio  target  result
	// a         p50     500 µs  2.00 ms  4.00×  4×      met
	// a         writes  8000/s  1000/s   8.00×  10×     MISSED
	// a         bytes   160 B   16.0 KB  100×   -       -
	// a         growth  1.60×   10.0×    -      ≤ 1.5   MISSED
	// alone     p50     500 µs  -        -      4×      -
	// alone     growth  1.60×   -        -      ≥ 0.9   met
	// failed    growth  -       10.0×    -      ≤ 1.5   -
}

func TestPercentile(t *testing.T) {
	samples := make([]float64, 200)
	for i := range samples {
		samples[i] = float64(200 - i)
	}
	for p, want := range map[float64]float64{0: 1, 50: 100, 99: 198, 100: 200} {
		if got := report.Percentile(samples, p); got != want {
			t.Errorf("p%v of 1 to 200 = %v, want %v", p, got, want)
		}
	}
	if got := report.Percentile([]float64{3, 9, 1}, 99); got != 9 {
		t.Errorf("p99 of three samples = %v, want the largest", got)
	}
}

func TestMedianOfAnEvenNumber(t *testing.T) {
	if got := report.Median([]float64{9, 1, 2, 4}); got != 3 {
		t.Errorf("got %v, want 3", got)
	}
}
