//go:build linux

package main

import (
	"slices"
	"time"

	"github.com/eddy/eddy/bench/internal/client"
	"github.com/eddy/eddy/bench/internal/report"
)

const (
	// minSamples are taken however slow the server is.
	minSamples = 5
	maxSamples = 1_000_000
)

// A change returns write number i, which shows marker to the watchers it names.
type change func(i int, marker string) (client.Call, []*client.Client)

// fanOut measures changes made one at a time, each after the last watcher has
// the one before. Whatever any of the watchers receives counts as traffic.
func (t *trial) fanOut(watchers []*client.Client, next change) report.Figures {
	var latencies []float64
	i, updates := 0, 0
	step := func() {
		marker := t.newMarker()
		call, affected := next(i, marker)
		latency, _ := t.push(call, marker, affected)
		latencies = append(latencies, latency.Seconds())
		i, updates = i+1, updates+len(affected)
	}
	t.repeat(2, maxSamples, t.warmUp(), step)

	latencies, updates = nil, 0
	before := received(watchers)
	cpu := t.cpuOf(func() { t.repeat(minSamples, maxSamples, t.duration, step) })
	figures := percentiles(latencies)
	figures[cpuPerWrite] = cpu / float64(len(latencies))
	figures[updateBytes] = float64(received(watchers)-before) / float64(updates)
	return figures
}

// push runs one mutation. It returns the time until the last watcher had the
// marker, and the mutation's result as JSON.
func (t *trial) push(call client.Call, marker string, watchers []*client.Client) (latency time.Duration, result []byte) {
	var start time.Time
	last := t.deliver(marker, watchers, func() {
		start = time.Now()
		t.mutate([]*client.Client{t.writer}, 1,
			func(int) client.Call { return call },
			func(_ int, value []byte) { result = slices.Clone(value) })
	})
	return last.Sub(start), result
}

func percentiles(latencies []float64) report.Figures {
	return report.Figures{p50: report.Percentile(latencies, 50), p99: report.Percentile(latencies, 99)}
}

// editInTurn measures edits to rows that all the watchers see.
func (t *trial) editInTurn(ids []string, watchers []*client.Client) report.Figures {
	return t.fanOut(watchers, func(i int, marker string) (client.Call, []*client.Client) {
		return edit(cycle(ids, i), marker), watchers
	})
}

// selective has 10,000 subscriptions, of which each write concerns one.
func selective(t *trial) report.Figures { return t.editOneOfMany(room.list) }

func (t *trial) editOneOfMany(list func(room) client.Call) report.Figures {
	const clients, each = 100, 100
	rooms := t.rooms(clients*each, 5)
	watchers := t.watch(clients, func(c int) []client.Call {
		return generate(each, func(q int) client.Call { return list(rooms[q*clients+c]) })
	})
	return t.fanOut(watchers, func(i int, marker string) (client.Call, []*client.Client) {
		return edit(cycle(cycle(rooms, i).ids, i/clients), marker), []*client.Client{cycle(watchers, i)}
	})
}

// hot has one subscription that everybody shares.
func hot(t *trial) report.Figures {
	r := t.rooms(1, 100)[0]
	return t.editInTurn(r.ids, t.watch(2000, same(r.list())))
}

const guardedUsers, guardedRows = 500, 100

// guarded has one room behind a check that differs for every user.
func guarded(t *trial) report.Figures {
	r, users := t.rooms(1, guardedRows)[0], t.users(guardedUsers)
	return t.editInTurn(r.ids, t.watch(len(users), func(i int) []client.Call {
		return []client.Call{{Path: "chat:guarded", Args: client.Args{"user": users[i], "room": r.name}}}
	}))
}

// policy is guarded with the check made by a row policy on the caller.
func policy(t *trial) report.Figures {
	r, users := t.seed("team:seed", 1, guardedRows)[0], t.users(guardedUsers)
	members := generate(len(users), func(i int) *client.Client {
		c := t.dial()
		c.SetAuth("user:" + users[i])
		c.Connect()
		t.mutate([]*client.Client{c}, 1, func(int) client.Call {
			return client.Call{Path: "team:join", Args: client.Args{"user": users[i], "room": r.name}}
		}, nil)
		return c
	})
	t.subscribe(members, same(client.Call{Path: "team:list", Args: client.Args{"room": r.name}}), nil)
	return t.fanOut(members, func(i int, marker string) (client.Call, []*client.Client) {
		return client.Call{Path: "team:edit", Args: client.Args{"id": cycle(r.ids, i), "body": body(marker)}}, members
	})
}

// page has the newest half of a room as a shared page.
func page(t *trial) report.Figures {
	const size = 50
	r := t.rooms(1, 2*size)[0]
	first := client.Call{Path: "chat:page", Args: client.Args{"room": r.name, "cursor": nil, "pageSize": size}}

	// Rows of one mutation may share a creation time, so only the server knows
	// which of them are the newest.
	var result struct {
		Page [size]struct {
			ID string `json:"_id"`
		}
	}
	t.read(first, &result)
	ids := generate(size, func(i int) string { return result.Page[i].ID })
	return t.editInTurn(ids, t.watch(200, same(first)))
}

// window has each write push the oldest row out of a full result.
func window(t *trial) report.Figures {
	rooms := t.rooms(100, 200)
	groups := t.watchGroups(len(rooms), 2, func(i int) []client.Call { return []client.Call{rooms[i].latest()} })
	return t.fanOut(slices.Concat(groups...), func(i int, marker string) (client.Call, []*client.Client) {
		return cycle(rooms, i).send(body(marker)), cycle(groups, i)
	})
}

// computed has a shared result that ordinary code builds from the rows.
func computed(t *trial) report.Figures {
	r := t.rooms(1, 100)[0]
	return t.editInTurn(r.ids, t.watch(200, same(client.Call{Path: "chat:digest", Args: client.Args{"room": r.name}})))
}

// join has each write change two places deep inside one nested result.
func join(t *trial) report.Figures {
	boards, _ := t.blog()
	groups := t.watchFeeds(boards)
	return t.fanOut(slices.Concat(groups...), func(i int, marker string) (client.Call, []*client.Client) {
		return rename(cycle(cycle(boards, i).commenters, i/len(boards)), marker), cycle(groups, i)
	})
}
