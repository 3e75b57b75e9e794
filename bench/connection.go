//go:build linux

package main

import (
	"bytes"
	"slices"
	"time"

	"github.com/eddy/eddy/bench/internal/client"
	"github.com/eddy/eddy/bench/internal/report"
)

// subscribe times first results that no cache can have.
func subscribe(t *trial) report.Figures {
	const size, warmUps, samples = 500, 20, 60
	rooms, c := t.rooms(warmUps+samples, size), t.connect()
	latencies := generate(len(rooms), func(i int) float64 {
		var latency time.Duration
		start := time.Now()
		c.Subscribe([]client.Query{{ID: i + 1, Call: rooms[i].list()}}, func(answer []byte) {
			latency = time.Since(start)
			t.check("rows in a first result", bytes.Count(answer, []byte(filler)), size)
		})
		t.Until("a first result", func() bool { return latency > 0 })
		return latency.Seconds()
	})
	return percentiles(latencies[warmUps:])
}

// resume has all clients come back at once, after missing edits in a tenth of
// the rooms.
func resume(t *trial) report.Figures {
	const clients, each, tenths = 500, 4, 10
	rooms := t.rooms(200, 25)
	queries := generate(clients, func(c int) []client.Query {
		return numbered(generate(each, func(q int) client.Call { return cycle(rooms, c*each+q).list() }))
	})
	t.visit(queries)

	var times, sizes []float64
	round := func() {
		marker, tenth := t.newMarker(), len(times)%tenths
		setUp[any](t, len(rooms)/tenths, func(i int) client.Call {
			return edit(cycle(rooms[i*tenths+tenth].ids, len(times)), marker)
		})
		took, answers := t.visit(queries)
		all := slices.Concat(answers...)
		t.check("edits seen after resuming", bytes.Count(all, []byte(marker)), clients*each/tenths)
		times, sizes = append(times, took.Seconds()), append(sizes, float64(len(all))/clients)
	}
	round() // The first is the warm-up.
	t.repeat(1, 20, t.duration, round)
	if t.Err() != nil {
		return nil
	}
	return report.Figures{resumeTime: report.Median(times[1:]), resumeBytes: report.Median(sizes[1:])}
}

// visit connects a client for each set of queries, and drops them all when the
// last has its answer. The queries keep what a client would remember.
func (t *trial) visit(queries [][]client.Query) (took time.Duration, answers [][]byte) {
	answers = make([][]byte, len(queries))
	waiting, start := len(queries), time.Now()
	clients := generate(len(queries), func(i int) *client.Client {
		c := t.connect()
		c.Subscribe(queries[i], func(answer []byte) {
			answers[i] = slices.Clone(answer)
			waiting--
		})
		return c
	})
	t.Until("clients to resume", func() bool { return waiting == 0 })
	took = time.Since(start)

	closeAll(clients)
	for i, answer := range answers {
		t.Fail(client.Remember(queries[i], answer))
	}
	return took, answers
}

// idle weighs connections on which nothing happens.
func idle(t *trial) report.Figures {
	const each = 80
	rooms := t.rooms(100, 50)
	before := t.settledRSS()
	groups := generate(len(rooms), func(i int) []*client.Client { return t.watch(each, same(rooms[i].list())) })
	after := t.settledRSS()

	// The figure means nothing unless the subscriptions are still live.
	marker := t.newMarker()
	t.deliver(marker, slices.Concat(groups...), func() {
		setUp[any](t, len(rooms), func(i int) client.Call { return edit(rooms[i].ids[0], marker) })
	})
	return report.Figures{rssTotal: after, rssPerClient: (after - before) / float64(len(rooms)*each)}
}

// settledRSS returns the server's resident bytes after a quiet spell, in which
// clients only answer pings.
func (t *trial) settledRSS() float64 {
	start := time.Now()
	t.Until("a quiet spell to end", func() bool { return time.Since(start) >= t.duration })
	rss, err := t.server.RSS()
	t.Fail(err)
	return float64(rss)
}
