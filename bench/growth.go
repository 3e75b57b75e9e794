//go:build linux

package main

import (
	"fmt"

	"github.com/eddy/eddy/bench/internal/client"
	"github.com/eddy/eddy/bench/internal/report"
)

const (
	smallRows, largeRows = 500, 5000
	// The two sizes take turns in short passes, so that background work such
	// as compaction is not charged to just one of them.
	growthPasses = 5
	// passWrites is small enough that sends leave a room near its stated size.
	passWrites = 100
)

// A subject is a watched result of some size.
type subject struct {
	// write makes one change and waits until the watcher has it.
	write func()
	// restore, if set, undoes the growth that writes have caused.
	restore func()
}

var growthCases = []struct {
	name  string
	build func(t *trial, rows int) subject
}{
	{"list", editedList},
	{"latest", countedWindow},
	{"feed", renamedFeed},
}

func cpuAt(name string, rows int) report.Metric {
	return report.Metric{Name: fmt.Sprintf("%s cpu at %d", name, rows), Unit: report.Seconds}
}

func cpuGrowth(name string) report.Metric {
	return report.Metric{Name: name + " growth", Unit: report.Times}
}

func growthTargets(atMost float64) (targets []report.Target) {
	for _, c := range growthCases {
		targets = append(targets,
			report.Target{Metric: cpuAt(c.name, smallRows)},
			report.Target{Metric: cpuAt(c.name, largeRows)},
			report.Target{Metric: cpuGrowth(c.name), AtMost: atMost})
	}
	return targets
}

// growth compares the cost of one small change to results of two sizes.
func growth(t *trial) report.Figures {
	figures := report.Figures{}
	for _, c := range growthCases {
		small, large := c.build(t, smallRows), c.build(t, largeRows)
		var smallCPU, largeCPU []float64
		for range 1 + growthPasses {
			smallCPU, largeCPU = append(smallCPU, t.pass(small)), append(largeCPU, t.pass(large))
		}
		// The first pass is the warm-up.
		from, to := report.Median(smallCPU[1:]), report.Median(largeCPU[1:])
		figures[cpuAt(c.name, smallRows)], figures[cpuAt(c.name, largeRows)] = from, to
		figures[cpuGrowth(c.name)] = to / from
	}
	return figures
}

// pass returns the server's CPU seconds for each write to s.
func (t *trial) pass(s subject) float64 {
	if s.restore != nil {
		s.restore()
		s.write() // When this has arrived, the server is done with restoring.
	}
	writes := 0
	cpu := t.cpuOf(func() {
		t.repeat(1, passWrites, t.duration/(4*growthPasses), func() {
			s.write()
			writes++
		})
	})
	return cpu / float64(writes)
}

// inTurn is a subject whose writes go round ids.
func (t *trial) inTurn(query client.Call, ids []string, write func(id, marker string) client.Call) subject {
	// A stride that shares no factor with the sizes spreads even a few writes
	// over the whole result.
	const stride = 131
	watchers, i := t.watch(1, same(query)), 0
	return subject{write: func() {
		i += stride
		marker := t.newMarker()
		t.push(write(cycle(ids, i), marker), marker, watchers)
	}}
}

func editedList(t *trial, rows int) subject {
	r := t.rooms(1, rows)[0]
	return t.inTurn(r.list(), r.ids, edit)
}

// renamedFeed counts a feed's comments as its rows.
func renamedFeed(t *trial, rows int) subject {
	b := t.board(rows/commentsPerPost, t.users(postAuthors))
	return t.inTurn(b.feed(), b.commenters, rename)
}

func countedWindow(t *trial, rows int) subject {
	r := t.rooms(1, rows)[0]
	watchers := t.watch(1, same(r.latest(), r.count()))
	var sent []string
	return subject{
		write: func() {
			marker := t.newMarker()
			_, result := t.push(r.send(body(marker)), marker, watchers)
			sent = append(sent, "")
			t.decode(result, &sent[len(sent)-1])
		},
		restore: func() {
			setUp[any](t, len(sent), func(i int) client.Call {
				return client.Call{Path: "chat:remove", Args: client.Args{"id": sent[i]}}
			})
			sent = nil
		},
	}
}
