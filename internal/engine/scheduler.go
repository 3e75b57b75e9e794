package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/work"
)

const (
	// maxRunningJobs is how many jobs one node works on at once.
	maxRunningJobs = 64
	// An action's job stays taken for a lease, which is renewed while it runs.
	lease, leaseRenewal = 30 * time.Second, 2 * time.Second
	// strangerTime is how long a node leaves a due job that it does not know to the others.
	strangerTime = 10 * time.Minute
)

// scheduler runs the jobs that are due. It follows them as a live query, so it
// needs no polling and no timer of its own.
//
// Every step begins by reading the job in a commit, which is what makes a
// scheduled mutation take effect once, and an action start on one node.
type scheduler struct {
	engine *Engine
	// start is called once there may be jobs.
	start func()
	woken work.Bell

	mu      sync.Mutex
	running map[string]bool
}

func (s *scheduler) init(e *Engine) {
	s.engine, s.woken, s.running = e, work.NewBell(), map[string]bool{}
	s.start = sync.OnceFunc(func() { go s.loop() })
}

func (e *Engine) startScheduler() error {
	return e.transact(e.ctx, func(c *Call) error {
		if err := c.declareCrons(); err != nil {
			return err
		}
		jobs, err := e.system.jobs.scan(c, e.system.jobs.ownIndex(), store.Under(""), 1)
		if len(jobs) > 0 || e.IsNode() {
			e.scheduler.start()
		}
		return err
	})
}

func (s *scheduler) loop() {
	e := s.engine
	report := func(err error) { e.Logger.Error("reading the jobs failed", "error", err) }
	watcher := e.Hub.NewWatcher(s.woken.Ring)
	watcher.Add(live.Request{Function: &live.Function{Name: "_jobs:due", Run: s.due, Report: report}, Caller: e.System}, nil)
	var due []string
	for range s.woken {
		batch, ready, err := watcher.Next(nil)
		if err != nil || e.ctx.Err() != nil || e.committer.Err() != nil {
			return
		}
		for _, update := range batch.Updates {
			if due, err = nil, update.Version.Err; err == nil {
				due, err = value.Decode[[]string](result.JSON(update.Version.Root))
			}
			if err != nil {
				report(err)
			}
		}
		if ready {
			s.dispatch(due)
		}
	}
}

// due is the query of the first due jobs' ids.
func (s *scheduler) due(ctx context.Context, in live.Input) live.Output {
	e := s.engine
	c := e.queryCall(ctx, in)
	jobs := e.system.jobs
	var ids []string
	plan := &query.Plan{Index: jobs.ownIndex(), Span: store.Under("")}
	err := c.reader.Scan(plan, []string{plan.Index.Prefix}, query.Window{}, func(_ string, row store.Row) bool {
		due, _ := row.JSON.Member("due").Float()
		if c.reader.Used.Bytes = 0; !c.Passed(time.UnixMilli(int64(due))) {
			return false
		}
		made, _ := row.JSON.Get(value.CreationTimePath).Float()
		// A job that only a newer node knows is left to such a node, if one comes in time.
		if c.reader.Used.Rows = 0; !e.IsNode() || e.knows(row) || c.Passed(time.UnixMilli(int64(max(due, made))).Add(strangerTime)) {
			ids = append(ids, row.ID())
		}
		return len(ids) < 2*maxRunningJobs
	})
	encoded, encodeErr := value.Encode(ids)
	return live.Output{Value: encoded, Err: errors.Join(err, encodeErr), Reads: c.recorder.Reads, Wake: c.wake}
}

// knows reports whether the application declares the function of a job, and its schedule if it has one.
func (e *Engine) knows(row store.Row) bool {
	function, _ := row.JSON.Member("function").Text()
	schedule, _ := row.JSON.Member("schedule").Text()
	def := e.cronOf(job{systemDoc: systemDoc{ID: row.ID()}})
	return e.functions[function] != nil && (schedule == "" || def != nil && def.Schedule == schedule)
}

func (s *scheduler) dispatch(due []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range due {
		if s.running[id] || len(s.running) == maxRunningJobs {
			continue
		}
		s.running[id] = true
		s.engine.Pool.Go(func() {
			if err := s.work(id); err != nil && s.engine.ctx.Err() == nil {
				s.engine.Logger.Error("a job could not be worked on", "job", id, "error", err)
				time.Sleep(firstBackoff) // it is still due
			}
			s.mu.Lock()
			delete(s.running, id)
			s.mu.Unlock()
			s.woken.Ring()
		})
	}
}

// attempt is a job as an attempt found it.
type attempt struct {
	job
	function *function
	caller   *live.Caller
}

// holds reports whether j is still taken for this attempt of an action.
func (a *attempt) holds(j job) bool { return j.Attempts == a.Attempts+1 }

// work makes one attempt of a job, if it is still due.
func (s *scheduler) work(id string) error {
	e := s.engine
	// A run that is out of time may still store here, after its failure is told.
	var mu sync.Mutex
	var last *attempt
	failure := e.transact(e.ctx, func(c *Call) error {
		return c.begin(id, func(a *attempt) {
			mu.Lock()
			defer mu.Unlock()
			last = a
		})
	})
	mu.Lock()
	a := last
	mu.Unlock()
	if isBuilding(failure) {
		return e.WaitForIndexes(e.ctx) // that was no attempt
	}
	if a == nil || errors.Is(failure, errOutdated) || failure == nil && a.function.Kind != KindAction {
		return failure
	}
	// A failed commit left the job as it was, unless another node has done it since.
	unchanged := func(j job) bool { return j.Attempts == a.Attempts && j.Due.Equal(a.Due) }
	if failure == nil {
		unchanged, failure = a.holds, s.act(a)
	}
	if failure != nil && e.ctx.Err() == nil {
		e.Logger.Warn("job failed", "job", id, "function", a.Function, "attempt", a.Attempts+1, "error", failure)
	}
	return s.amend(e.ctx, id, unchanged, func(c *Call, found held[job]) error { return c.conclude(found, a.Attempts+1, failure) })
}

var errInterrupted = errors.New("the server stopped during the last attempt")

// begin runs a mutation's job to its end, or takes an action's for a lease. It
// first calls note with the attempt, or with nil if there is none to make.
func (c *Call) begin(id string, note func(*attempt)) error {
	e := c.engine
	note(nil)
	found, err := e.system.jobs.get(c, id)
	j := found.row
	switch {
	case err != nil || !found.exists() || time.Now().Before(j.Due):
		return err
	case j.GaveUp || j.Schedule != "" && e.cronOf(j) == nil:
		e.system.jobs.remove(c, found)
		return nil
	case j.Attempts >= e.attempts(j):
		return c.conclude(found, j.Attempts, errInterrupted)
	}
	a := &attempt{job: j}
	if a.caller, err = live.NewCaller(j.Caller); err == nil {
		a.function, err = e.lookup(j.Function, "", a.caller, fromServer)
	}
	if note(a); err != nil {
		return err
	}
	if a.function.Kind == KindAction {
		j.Attempts, j.Due = j.Attempts+1, time.Now().Add(lease)
		_, err := e.system.jobs.put(c, found, j)
		return err
	}
	// The job goes first, so that the mutation finds it gone if it cancels it.
	if err := c.conclude(found, 0, nil); err != nil {
		return err
	}
	_, err = a.function.mutate(c.tx, j.Args, a.caller)
	return err
}

// amend changes a job, unless it was cancelled or another attempt has begun.
func (s *scheduler) amend(ctx context.Context, id string, unchanged func(job) bool, change func(*Call, held[job]) error) error {
	e := s.engine
	return e.transact(ctx, func(c *Call) error {
		found, err := e.system.jobs.get(c, id)
		if err != nil || !found.exists() || !unchanged(found.row) {
			return err
		}
		return change(c, found)
	})
}

// act runs an action's job, for as long as it can renew the lease.
func (s *scheduler) act(a *attempt) error {
	e := s.engine
	ctx, cancel := context.WithCancel(e.ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer cancel()
		for {
			select {
			case <-time.After(leaseRenewal):
			case <-ctx.Done():
				return
			}
			if !s.renew(a) {
				return
			}
		}
	})
	_, err := a.function.act(ctx, a.Args, a.caller)
	cancel()
	renewing.Wait()
	return err
}

// renew gives up well before the lease runs out, and another node may take the job.
func (s *scheduler) renew(a *attempt) bool {
	ctx, cancel := context.WithTimeout(s.engine.ctx, lease/3)
	defer cancel()
	var renewed atomic.Bool
	err := s.amend(ctx, a.ID, a.holds, func(c *Call, found held[job]) error {
		j := found.row
		j.Due = time.Now().Add(lease)
		renewed.Store(true)
		_, err := s.engine.system.jobs.put(c, found, j)
		return err
	})
	return err == nil && renewed.Load()
}
