package bench

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cistern.dev/cistern/test/programs"
	"cistern.dev/cistern/test/rig"
	"cistern.dev/cistern/test/simulator/secretsmanager"
)

// BenchmarkChart counts the store calls of a cold start for more and more bundles
// of the same ten values, and draws docs/calls.svg. Batches are denied, so that
// each call is one read.
func BenchmarkChart(b *testing.B) {
	var counts, naive []point
	for _, n := range []int{1, 10, 100, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			f := newFanout(b, n, sharedName)
			f.Store("", "aws").Patch(`{"spec":{"refreshInterval":"1h"}}`)
			aws := f.AWS()
			aws.SetKey(secretsmanager.AccessKeyID, func(operation, _ string) bool { return operation == secretsmanager.GetSecretValue })
			for k := range valuesEach {
				aws.Put(sharedName(0, k), "first")
			}
			f.Launch(f.Cluster.Config)
			f.AwaitSecrets(n, "k9", "first")
			reads := aws.Calls(secretsmanager.GetSecretValue)
			b.ReportMetric(float64(reads), "reads")
			counts, naive = append(counts, point{n, reads}), append(naive, point{n, n * valuesEach})
		})
	}
	rig.Check(b, os.WriteFile(filepath.Join(programs.Root(), "docs/calls.svg"), chart(naive, counts), 0o644))
}

type point struct{ consumers, calls int }

// Both axes are logarithmic.
func x(consumers int) float64 { return 70 + 160*math.Log10(float64(consumers)) }
func y(calls int) float64     { return 240 - 50*math.Log10(float64(calls)) }

func chart(naive, measured []point) []byte {
	var svg strings.Builder
	text := func(x, y float64, anchor, colour, text string) {
		fmt.Fprintf(&svg, `<text x="%.0f" y="%.0f" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, anchor, colour, text)
	}
	line := func(points []point, style string) {
		svg.WriteString(`<polyline fill="none" ` + style + ` points="`)
		for _, p := range points {
			fmt.Fprintf(&svg, "%.0f,%.0f ", x(p.consumers), y(p.calls))
		}
		svg.WriteString("\"/>\n")
	}
	svg.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" width="580" height="290" font-family="sans-serif" font-size="13">` + "\n")
	svg.WriteString(`<rect width="580" height="290" fill="white"/>` + "\n")
	text(10, 20, "start", "#222", "Reads of the store, to deliver ten shared values")
	for calls := 1; calls <= 10000; calls *= 10 {
		line([]point{{1, calls}, {1000, calls}}, `stroke="#ddd"`)
		text(x(1)-8, y(calls)+4, "end", "#555", fmt.Sprint(calls))
	}
	for _, p := range measured {
		text(x(p.consumers), 260, "middle", "#555", fmt.Sprint(p.consumers))
	}
	text(310, 282, "middle", "#555", "consumers")
	line(naive, `stroke="#999" stroke-width="2" stroke-dasharray="6 4"`)
	text(x(100)-14, y(1000)-10, "end", "#666", "if each consumer read for itself")
	line(measured, `stroke="#0969da" stroke-width="3"`)
	text(x(1000), y(measured[len(measured)-1].calls)-10, "end", "#0969da", "Cistern, measured")
	return []byte(svg.String() + "</svg>\n")
}
