//go:build unix

package eddypg_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/eddy/eddy/client"
	"github.com/eddy/eddy/eddytype"
)

const (
	registerPairs   = 3
	registerClients = 8

	readRegisters  = client.Query[registerOp, registerPair]("read")
	changeRegister = client.Mutation[registerOp, registerPair]("change")
	listEchoes     = client.Query[eddytype.None, []registerEcho]("echoes")
)

// TestFleetIsLinearizable has clients on all nodes read and change a few registers
// through every fault. Their history must be one that a single copy could have had,
// and each job that they scheduled must have run once.
func TestFleetIsLinearizable(t *testing.T) {
	eachFleet(t, "registers", func(f *fleet) {
		h := &registerHistory{fleet: f, begun: time.Now(), histories: make([][]porcupine.Operation, registerPairs)}
		var running sync.WaitGroup
		defer running.Wait()
		defer f.abort()
		for i := range registerClients {
			running.Go(func() { h.work(i) })
		}
		for i := range f.nodes {
			running.Go(func() { h.poll(i) })
		}
		// These two subscriptions last through all the faults.
		var watches [2]*client.Subscription[[]registerEcho]
		for i := range watches {
			c := client.New(f.dial, client.Options{})
			defer c.Close()
			watches[i] = listEchoes.Subscribe(c, eddytype.None{})
		}

		f.disturb()
		h.ending.Store(true)
		stuck := time.AfterFunc(fleetPatience, func() { f.fail("calls or jobs did not finish on a healthy fleet") })
		defer stuck.Stop()
		running.Wait()
		f.must(f.ctx.Err())
		for _, n := range f.nodes {
			for pair := range registerPairs {
				f.await("a last read from "+n.name, func() bool { return h.readFrom(n, pair) })
			}
		}
		h.check()
		for _, watch := range watches {
			h.checkEchoes(watch)
		}
	})
}

type registerHistory struct {
	*fleet
	begun  time.Time
	ending atomic.Bool
	values atomic.Int64 // No two operations write the same value.

	mu        sync.Mutex
	histories [][]porcupine.Operation // One for each pair.
	added     []int
}

func (h *registerHistory) going() bool { return !h.ending.Load() && h.ctx.Err() == nil }

func (h *registerHistory) now() int64 { return int64(time.Since(h.begun)) }

func (h *registerHistory) record(who string, op registerOp, called int64, answer registerAnswer) {
	operation := porcupine.Operation{Input: op, Call: called, Output: answer, Return: h.now(), Metadata: who}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.histories[op.Pair] = append(h.histories[op.Pair], operation)
	if op.Kind == "add" {
		h.added = append(h.added, op.New)
	}
}

// work acts as one client after another. Each is moved twice, at any moment, and leaves
// some time after that: a client that is dropped again and again waits ever longer.
func (h *registerHistory) work(id int) {
	dice := h.newDice(uint64(10 + id))
	var known [registerPairs]registerPair
	for h.going() {
		var dials atomic.Int64
		stays := []time.Duration{time.Duration(dice.IntN(1500)), time.Duration(dice.IntN(1500))}
		c := client.New(func(ctx context.Context) (client.Conn, error) {
			conn, err := h.dial(ctx)
			if n := int(dials.Add(1)); err == nil && n <= len(stays) {
				time.AfterFunc(stays[n-1]*time.Millisecond, func() { _ = conn.Close() })
			}
			return conn, err
		}, client.Options{})
		for left := 5; left > 0 && h.going(); {
			h.call(fmt.Sprint("client ", id), c, dice, &known)
			// With pauses, a node is often idle and behind when it is asked.
			time.Sleep(time.Duration(dice.IntN(40)-10) * time.Millisecond)
			if int(dials.Load()) > len(stays) {
				left--
			}
		}
		c.Close()
	}
}

// call makes one call. Known holds what its client last saw, for a swap to expect.
func (h *registerHistory) call(who string, c *client.Client, dice *rand.Rand, known *[registerPairs]registerPair) {
	op := registerOp{Kind: "read", Pair: dice.IntN(registerPairs), Slot: dice.IntN(2)}
	run := readRegisters.Call
	if dice.IntN(4) > 0 {
		op.Kind, run = registerMutations[dice.IntN(len(registerMutations))], changeRegister.Call
		op.Old, op.New = known[op.Pair][op.Slot], int(h.values.Add(1))
	}
	called := h.now()
	saw, err := run(h.ctx, c, op)
	answer := registerAnswer{Saw: saw}
	if failure, ok := errors.AsType[*eddytype.Error](err); ok {
		answer.Code = failure.Code
		if failure.Code == "REFUSED" {
			answer.Saw[op.Slot], _ = strconv.Atoi(failure.Message)
		}
	}
	switch {
	case op.Kind == "read" && answer.Code == eddytype.CodeUnavailable:
		return
	case err != nil && answer.Code != "REFUSED" && answer.Code != eddytype.CodeNotUnique:
		h.fail("%s, %+v: %v", who, op, err)
		return
	}
	h.record(who, op, called, answer)
	if known[op.Pair][op.Slot] = answer.Saw[op.Slot]; op.Kind != "read" && err == nil {
		known[op.Pair][op.Slot] = op.New
		h.writes.Add(1)
	}
}

// poll reads from one node over HTTP, whatever state it is in. It may refuse, but not mislead.
func (h *registerHistory) poll(node int) {
	dice := h.newDice(uint64(100 + node))
	for h.going() {
		h.readFrom(h.nodes[node], dice.IntN(registerPairs))
		time.Sleep(time.Duration(dice.IntN(30)) * time.Millisecond)
	}
}

func (h *registerHistory) readFrom(n *fleetNode, pair int) (answered bool) {
	called := h.now()
	status, body := n.request(h.ctx, http.MethodPost, "/api/run", fmt.Sprintf(`{"path":"read","args":{"Pair":%d,"Kind":"read","Slot":0,"Old":0,"New":0}}`, pair))
	var answer struct{ Value registerPair }
	switch {
	case status == 0 || status == http.StatusServiceUnavailable:
		return false
	case status != http.StatusOK || json.Unmarshal(body, &answer) != nil:
		h.fail("%s answered a read with %d %s", n.name, status, body)
		return false
	}
	h.record("HTTP to "+n.name, registerOp{Kind: "read", Pair: pair}, called, registerAnswer{Saw: answer.Value})
	return true
}

var registerModel = porcupine.Model{
	Init: func() any { return registerPair{} },
	Step: func(state, op, answer any) (bool, any) {
		next, want := op.(registerOp).apply(state.(registerPair))
		return answer == want, next
	},
}

func (h *registerHistory) check() {
	for pair, history := range h.histories {
		verdict, info := porcupine.CheckOperationsVerbose(registerModel, history, fleetPatience)
		h.t.Logf("pair %d: %d operations, %s", pair, len(history), verdict)
		if verdict != porcupine.Ok {
			h.t.Errorf("the history of pair %d is not shown to be linearizable:\n%s", pair, h.explain(history, info))
		}
	}
}

// explain lists the end of the longest order that fits, and the calls that could not follow it.
func (h *registerHistory) explain(history []porcupine.Operation, info porcupine.LinearizationInfo) string {
	var fits []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(fits) {
			fits = order
		}
	}
	var text strings.Builder
	describe := func(o porcupine.Operation, remark any) {
		clock := func(t int64) string { return h.begun.Add(time.Duration(t)).Format("15:04:05.000") }
		fmt.Fprintf(&text, "%s to %s, %s: %+v got %+v: %v\n", clock(o.Call), clock(o.Return), o.Metadata, o.Input, o.Output, remark)
	}
	var state registerPair
	for at, i := range fits {
		if state, _ = history[i].Input.(registerOp).apply(state); at >= len(fits)-10 {
			describe(history[i], state)
		}
	}
	for i, left := 0, 10; i < len(history) && left > 0; i++ {
		if !slices.Contains(fits, i) {
			describe(history[i], "left over")
			left--
		}
	}
	return text.String()
}

func (h *registerHistory) checkEchoes(watch *client.Subscription[[]registerEcho]) {
	var values []int
	for len(values) < len(h.added) {
		rows, err := watch.Next(h.ctx)
		h.must(err)
		values = values[:0]
		for _, row := range rows {
			values = append(values, row.Value)
		}
	}
	slices.Sort(values)
	if slices.Sort(h.added); !slices.Equal(values, h.added) {
		h.t.Errorf("jobs were scheduled for %v, but ran for %v", h.added, values)
	}
}
