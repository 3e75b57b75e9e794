//go:build linux

package main

import (
	"slices"
	"time"

	"github.com/eddy/eddy/bench/internal/client"
	"github.com/eddy/eddy/bench/internal/report"
)

const maxBatch = 2_000_000

// sustain measures the rate of a batch, which must make n writes, n being no
// less than least, and return when the server has finished with them.
//
// Batches are sized by count, from the pace of smaller ones that also serve as
// the warm-up. Writing until a deadline would not bound the time: a server may
// acknowledge writes far faster than it tells the watchers.
func (t *trial) sustain(least int, batch func(n int)) report.Figures {
	var rate float64
	timed := func(n int) {
		start := time.Now()
		batch(n)
		rate = float64(n) / time.Since(start).Seconds()
	}
	lasting := func(d time.Duration) int { return int(max(float64(least), min(rate*d.Seconds(), maxBatch))) }

	t.repeat(1, 8, t.warmUp(), func() { timed(lasting(t.warmUp() / 3)) })
	n := lasting(t.duration)
	cpu := t.cpuOf(func() { timed(n) })
	return report.Figures{writeRate: rate, cpuPerWrite: cpu / float64(n)}
}

// writes has independent inserts that nobody watches.
func writes(t *trial) report.Figures {
	writers := t.connectMany(64)
	rooms := generate(len(writers), func(int) room { return room{name: t.newName()} })
	sent := 0
	figures := t.sustain(len(writers), func(n int) {
		t.mutate(writers, n, func(i int) client.Call { return cycle(rooms, i).send(filler) }, nil)
		sent += n
	})
	t.check("messages stored", t.messagesIn(rooms), sent)
	return figures
}

// contended has every write change the same row.
func contended(t *trial) report.Figures {
	writers := t.connectMany(64)
	id := setUp[string](t, 1, func(int) client.Call {
		return client.Call{Path: "bank:open", Args: client.Args{"balance": 0}}
	})[0]
	deposit := client.Call{Path: "bank:deposit", Args: client.Args{"id": id, "amount": 1}}
	deposited := 0
	figures := t.sustain(len(writers), func(n int) {
		t.mutate(writers, n, func(int) client.Call { return deposit }, nil)
		deposited += n
	})
	var account struct{ Balance float64 }
	t.read(client.Call{Path: "bank:account", Args: client.Args{"id": id}}, &account)
	t.check("balance", int(account.Balance), deposited)
	return figures
}

// busy has many writers and many watchers at once.
func busy(t *trial) report.Figures {
	const size = 200
	writers, rooms := t.connectMany(16), t.rooms(200, size)
	watchers := t.watch(1000, func(i int) []client.Call {
		return []client.Call{cycle(rooms, i).latest(), cycle(rooms, i).count()}
	})
	sent := 0
	send := func(n int, body string) {
		t.mutate(writers, n, func(i int) client.Call { return cycle(rooms, i).send(body) }, nil)
		sent += n
	}
	figures := t.sustain(len(rooms), func(n int) {
		// The marker is the last message in each room, so whoever has it has
		// caught up.
		send(n-len(rooms), filler)
		marker := t.newMarker()
		t.deliver(marker, watchers, func() { send(len(rooms), body(marker)) })
	})
	t.check("messages stored", t.messagesIn(rooms), len(rooms)*size+sent)
	return figures
}

// irrelevant writes to rows that every feed reads, in a field that none shows.
func irrelevant(t *trial) report.Figures {
	writers := t.connectMany(4)
	boards, authors := t.blog()
	now := 0
	seen := func(i int) client.Call {
		now++
		return client.Call{Path: "blog:seen", Args: client.Args{"id": cycle(authors, i), "at": now}}
	}
	beside := func(watchers []*client.Client) report.Figures {
		return t.sustain(len(writers)+1, func(n int) {
			t.mutate(writers, n-1, seen, nil)
			// One visible write proves that the server has no backlog left.
			marker := t.newMarker()
			t.push(rename(authors[0], marker), marker, watchers)
		})
	}
	unwatched := beside(nil)
	figures := beside(slices.Concat(t.watchFeeds(boards)...))
	figures[rateKept] = figures[writeRate] / unwatched[writeRate]
	return figures
}

func (t *trial) messagesIn(rooms []room) (total int) {
	for _, r := range rooms {
		var n float64
		t.read(r.count(), &n)
		total += int(n)
	}
	return total
}
