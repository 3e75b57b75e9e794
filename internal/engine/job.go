package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/value"
)

// job is a call that is yet to be made.
type job struct {
	systemDoc
	Function string            `json:"function"`
	Args     value.JSON        `json:"args"`
	Caller   eddytype.Identity `json:"caller"`
	// Due is when the scheduler next looks at the job: to run it, to take it over
	// from a node that died in mid-action, or to forget that it failed.
	Due time.Time `json:"due"`
	// Attempts counts those that have begun.
	Attempts int    `json:"attempts"`
	Error    string `json:"error"`
	GaveUp   bool   `json:"gaveUp"`
	// Schedule is that of a cron job.
	Schedule string `json:"schedule"`
}

// Cron declares a job that recurs.
type Cron struct {
	Name, Schedule string
	Function       string
	Args           value.JSON
	times          cron.Schedule
}

const cronPrefix = "cron:"

// AddCron declares c. Its schedule is in UTC unless it names a zone.
func (a *App) AddCron(c *Cron) {
	schedule := c.Schedule
	if !strings.Contains(schedule, "TZ=") {
		schedule = "CRON_TZ=UTC " + schedule
	}
	err := errors.New("the schedule has no times")
	if strings.Contains(schedule, " ") { // the parser would panic on a zone alone
		c.times, err = cron.ParseStandard(schedule)
	}
	if err == nil && c.times.Next(time.Now()).IsZero() {
		err = errors.New("its time never comes")
	}
	a.Fail(errors.Join(err, checkName(c.Name, functionName, a.Crons[c.Name] != nil)), "cron job %q", c.Name)
	if a.Crons == nil {
		a.Crons = map[string]*Cron{}
	}
	a.Crons[c.Name] = c
}

// Schedule makes a function run as the caller, at a time or as soon after as it
// can, if the mutation commits. It returns the job's id.
func (c *Call) Schedule(function string, args value.JSON, at time.Time) (string, error) {
	if c.reader.Context.Err() != nil {
		return "", context.Cause(c.reader.Context)
	}
	e := c.engine
	f, err := e.lookup(function, "", c.caller, fromServer)
	if err == nil {
		_, err = f.decodeArgs(args)
	}
	if err == nil {
		err = c.charge("the job of "+function, args)
	}
	if err != nil {
		return "", err
	}
	// Stored times are whole milliseconds, and a job must not run early.
	due := at.Add(time.Millisecond - 1)
	j := job{systemDoc: e.newDoc(rand.Text()), Function: function, Args: args, Caller: c.caller.Identity, Due: due}
	_, err = e.system.jobs.put(c, held[job]{}, j)
	e.scheduler.start()
	return j.ID, err
}

// Cancel removes a job, and reports whether there was one. An action that is
// running is told through its context.
func (c *Call) Cancel(id string) (bool, error) {
	found, err := c.engine.system.jobs.get(c, id)
	if !found.exists() || found.row.Schedule != "" {
		return false, err
	}
	c.engine.system.jobs.remove(c, found)
	return !found.row.GaveUp, err
}

// declareCrons stores the cron jobs that are new or changed. One that is no
// longer declared goes when it is next due.
func (c *Call) declareCrons() error {
	e := c.engine
	for name, def := range e.app.Crons {
		found, err := e.system.jobs.get(c, cronPrefix+name)
		j := found.row
		if j.Schedule != def.Schedule {
			j = job{systemDoc: e.newDoc(cronPrefix + name), Schedule: def.Schedule, Due: def.times.Next(time.Now())}
		}
		if j.Function, j.Args, j.Caller = def.Function, def.Args, e.System.Identity; err == nil {
			_, err = e.system.jobs.put(c, found, j)
		}
		if err != nil {
			return fmt.Errorf("cron job %q: %w", name, err)
		}
	}
	return nil
}

const (
	defaultAttempts = 5
	// The wait before a retry starts at firstBackoff, and doubles up to maxBackoff.
	firstBackoff, maxBackoff = time.Second, time.Hour
	// keepFailed is how long a job that gave up can still be looked at.
	keepFailed = 7 * 24 * time.Hour
)

// conclude records how an attempt of a job ended.
func (c *Call) conclude(found held[job], attempts int, failure error) error {
	e, j := c.engine, found.row
	if j.Attempts, j.Error = attempts, ""; failure != nil {
		j.Error = strings.ToValidUTF8(fmt.Sprintf("%.1000v", failure), "?")
	}
	switch def := e.cronOf(j); {
	case failure != nil && attempts < e.attempts(j):
		j.Due = time.Now().Add(min(firstBackoff<<min(attempts-1, 20), maxBackoff))
	case def != nil:
		j.Attempts, j.Due = 0, def.times.Next(time.Now())
	case failure != nil:
		j.GaveUp, j.Due = true, time.Now().Add(keepFailed)
	default:
		e.system.jobs.remove(c, found)
		return nil
	}
	_, err := e.system.jobs.put(c, found, j)
	return err
}

func (e *Engine) cronOf(j job) *Cron {
	if name, ok := strings.CutPrefix(j.ID, cronPrefix); ok {
		return e.app.Crons[name]
	}
	return nil
}

func (e *Engine) attempts(j job) int {
	if f := e.functions[j.Function]; f != nil && f.Attempts > 0 {
		return f.Attempts
	}
	return defaultAttempts
}
