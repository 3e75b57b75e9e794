package engine

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/wire"
)

const (
	// maxReceiptBytes bounds a kept result.
	maxReceiptBytes = 64 << 10
	receiptLifetime = 30 * 24 * time.Hour
	// receiptBatch is how many acknowledged receipts are worth a sweep, and
	// receiptSweep how many one sweep takes.
	receiptBatch, receiptSweep = 64, 256
	maxClientIDBytes           = 256
	maxTimeouts                = 3
)

// receipt is the outcome of a stamped mutation, written in the same commit.
type receipt struct {
	systemDoc
	Client  string        `json:"client"`
	Seq     int64         `json:"seq"`
	TS      int64         `json:"ts"`
	Value   value.JSON    `json:"value,omitempty"`
	Failure *wire.Failure `json:"failure,omitempty"`
}

// ledger is what is known of one client's stamps. It keeps a late resend from applying
// twice, and so outlasts its last receipt by wire.ResendTime. Its creation time is when
// that receipt went, and zero until then.
type ledger struct {
	systemDoc
	// Receipts below Floor may have been deleted, and there are none from Next on.
	Floor int64 `json:"floor"`
	Next  int64 `json:"next"`
	// Lasting says that the client may resend at any age, so the ledger never goes.
	Lasting bool `json:"lasting"`
}

// clientKey goes by subject and not by token, so receipts outlive a refresh.
func clientKey(stamp wire.Stamp, caller *live.Caller) string {
	return strconv.Itoa(len(caller.Subject)) + ":" + caller.Subject + stamp.ClientID
}

func receiptID(client string, seq int64) string { return strconv.FormatInt(seq, 10) + ":" + client }

func checkStamp(stamp wire.Stamp) error {
	if len(stamp.ClientID) > maxClientIDBytes || stamp.Seq < 0 || stamp.Seq >= 1<<53 {
		return eddytype.Errorf(eddytype.CodeInvalidArguments, "a clientId has at most %d bytes, and seq counts from 0", maxClientIDBytes)
	}
	return nil
}

// Once makes a mutation take effect once, however often its stamp is sent. The
// outcome's value is a wire.Receipt, and its error is one that may pass. The
// client no longer needs its receipts up to ackedThrough. Unless lasting is set,
// it resends nothing after wire.ResendTime.
func (e *Engine) Once(stamp wire.Stamp, ackedThrough int64, lasting bool, caller *live.Caller, run func(*commit.Tx) (any, error)) func(*commit.Tx) (any, error) {
	client := clientKey(stamp, caller)
	return func(tx *commit.Tx) (any, error) {
		if err := checkStamp(stamp); err != nil {
			return wire.Receipt{Verdict: wire.Failed, Failure: wire.FailureOf(err)}, nil
		}
		c := e.mutationCall(tx, e.System)
		// A duplicate that runs at the same time conflicts on this read, and then replays.
		known, book, err := c.verdict(client, stamp.Seq)
		if err != nil || known.Verdict != wire.Unknown {
			return known, err
		}
		next := ledger{systemDoc{ID: client}, book.row.Floor, max(book.row.Next, stamp.Seq+1), lasting}
		if acked := min(ackedThrough, stamp.Seq-1); acked-next.Floor >= receiptBatch {
			next.Floor = acked + 1
		}
		if err := c.keepLedger(book, next); err != nil {
			return nil, err
		}
		id := receiptID(client, stamp.Seq)
		told, err := e.decide(tx, id, run)
		if err != nil {
			return nil, err
		}
		if code := told.Failure.Code; !book.exists() && !caller.SignedIn() && (code == eddytype.CodeUnauthenticated || code == eddytype.CodeFunctionNotFound) {
			tx.Rollback(commit.Savepoint{}) // one who may not call anything must not fill the disk
			return told, nil
		}
		kept := receipt{systemDoc: e.newDoc(id), Client: client, Seq: stamp.Seq}
		if told.Verdict == wire.Failed {
			kept.Failure = new(told.Failure)
			kept.Failure.Text = strings.ToValidUTF8(kept.Failure.Text, "\uFFFD")
		} else if len(told.Value) <= maxReceiptBytes {
			kept.Value = told.Value
		}
		change, err := e.system.receipts.put(c, held[receipt]{}, kept)
		tx.OnCommit = func(ts int64) *store.Change {
			change.After.JSON = change.After.JSON.Set(value.Path{"ts"}, value.Number(float64(ts)))
			e.overdue.Delete(id)
			return change
		}
		return told, err
	}
}

// decide runs a stamped mutation to a verdict, or to an error that may pass.
//
// A run that is out of time can commit nothing, so its client sends it again. After
// maxTimeouts it fails for good, or the client's later mutations would never get their turn.
func (e *Engine) decide(tx *commit.Tx, receiptID string, run func(*commit.Tx) (any, error)) (wire.Receipt, error) {
	stored, _ := e.overdue.Load(receiptID)
	timeouts, _ := stored.(int)
	if timeouts == maxTimeouts {
		return wire.Receipt{Verdict: wire.Failed, Failure: wire.FailureOf(e.timedOut)}, nil
	}
	stop := context.AfterFunc(tx.Context, func() { e.overdue.Store(receiptID, timeouts+1) })
	savepoint := tx.Savepoint()
	returned, err := run(tx)
	switch {
	case !stop():
		return wire.Receipt{}, context.Cause(tx.Context)
	case isBuilding(err), errors.Is(err, errOutdated):
		return wire.Receipt{}, err
	case err != nil:
		tx.Rollback(savepoint)
		return wire.Receipt{Verdict: wire.Failed, Failure: wire.FailureOf(err)}, nil
	}
	encoded, _ := returned.(value.JSON)
	return wire.Receipt{Verdict: wire.Applied, Value: encoded}, nil
}

// Verdicts looks up the stamps in unsettled, and then forgets the receipts up to
// each stamp in acked. The outcome's value is a wire.Receipt for each unsettled one.
func (e *Engine) Verdicts(unsettled, acked []wire.Stamp, caller *live.Caller) func(*commit.Tx) (any, error) {
	return func(tx *commit.Tx) (_ any, err error) {
		c := e.mutationCall(tx, e.System)
		verdicts := make([]wire.Receipt, len(unsettled))
		room := e.Limits.ReadBytes
		for i, stamp := range unsettled {
			v := &verdicts[i]
			if *v, _, err = c.verdict(clientKey(stamp, caller), stamp.Seq); err != nil {
				return nil, err
			}
			// Past the budget, only the verdicts are told. A resend still gets the rest.
			if room -= len(v.Value) + len(v.Failure.Text) + len(v.Failure.Data); room < 0 {
				code := strings.Clone(v.Failure.Code)
				v.Value, v.Failure = "", wire.Failure{Code: code, Text: code}
			}
		}
		for _, stamp := range acked {
			if checkStamp(stamp) == nil {
				if err := c.forgetThrough(clientKey(stamp, caller), stamp.Seq); err != nil {
					return nil, err
				}
			}
		}
		return verdicts, nil
	}
}

// maxUnheard is as many mutations as a connection has under way by default.
const maxUnheard = 1024

// Unheard finds a client's mutations that were applied after the timestamp since. The
// outcome's value is a wire.Ruling for each, oldest first.
func (e *Engine) Unheard(clientID string, since int64, caller *live.Caller) func(*commit.Tx) (any, error) {
	receipts := &e.system.receipts
	plan := &query.Plan{Index: receipts.ownIndex(), Span: store.Interval{End: value.KeyEnd}, Desc: true}
	prefix := plan.Index.Prefix + value.Key(value.String(clientKey(wire.Stamp{ClientID: clientID}, caller)))
	return func(tx *commit.Tx) (any, error) {
		var unheard []wire.Ruling
		room := e.Limits.ReadBytes
		err := e.mutationCall(tx, e.System).ownReader().Scan(plan, []string{prefix}, query.Window{}, func(_ string, row store.Row) bool {
			found, err := receipts.decode(row)
			r := found.row
			if room -= len(row.JSON); err != nil || r.TS <= since {
				return false
			}
			if r.Failure == nil {
				unheard = append(unheard, wire.Ruling{Stamp: wire.Stamp{Seq: r.Seq}, CommitTS: r.TS, Value: r.Value})
			}
			return len(unheard) < maxUnheard && room > 0
		})
		slices.Reverse(unheard)
		return unheard, err
	}
}

func (c *Call) verdict(client string, seq int64) (known wire.Receipt, book held[ledger], err error) {
	known.Verdict = wire.Unknown
	if book, err = c.engine.system.ledgers.get(c, client); err != nil || seq >= book.row.Next {
		return known, book, err
	}
	found, err := c.engine.system.receipts.get(c, receiptID(client, seq))
	switch r := found.row; {
	case r.Failure != nil:
		known = wire.Receipt{Verdict: wire.Failed, Replayed: true, TS: r.TS, Failure: *r.Failure}
	case found.exists():
		known = wire.Receipt{Verdict: wire.Applied, Replayed: true, TS: r.TS, Value: r.Value}
	case seq < book.row.Floor:
		known = wire.Receipt{Verdict: wire.Stale, Failure: wire.Failure{Code: eddytype.CodeStaleClient, Text: eddytype.CodeStaleClient}}
	}
	return known, book, err
}

func (c *Call) forgetThrough(client string, seq int64) error {
	book, err := c.engine.system.ledgers.get(c, client)
	if err != nil || !book.exists() || seq < book.row.Floor {
		return err
	}
	next := ledger{systemDoc{ID: client}, seq + 1, max(book.row.Next, seq+1), book.row.Lasting}
	if next.Floor == next.Next && !next.Lasting {
		next.systemDoc = c.engine.newDoc(client)
	}
	return c.keepLedger(book, next)
}

// keepLedger writes next, and deletes the receipts that its floor has risen above.
// Any that one sweep leaves are left to expire.
func (c *Call) keepLedger(book held[ledger], next ledger) error {
	tables := &c.engine.system
	if next.Floor > book.row.Floor {
		key := func(seq int64) string {
			return value.Key(value.String(next.ID)) + value.Key(value.Number(float64(seq)))
		}
		span := store.Interval{Start: key(book.row.Floor), End: key(next.Floor)}
		rows, err := tables.receipts.scan(c, tables.receipts.ownIndex(), span, receiptSweep)
		if err != nil {
			return err
		}
		for _, row := range rows {
			tables.receipts.remove(c, row)
		}
	}
	_, err := tables.ledgers.put(c, book, next)
	return err
}

// expireReceipts deletes old receipts and ledgers, now and every hour.
func (e *Engine) expireReceipts() {
	for {
		now := time.Now()
		_ = e.ForgetClients(now.Add(-receiptLifetime), now.Add(-wire.ResendTime)) // the next round makes up for it
		select {
		case <-time.After(time.Hour):
		case <-e.ctx.Done():
			return
		}
		e.overdue.Clear() // some are never sent again
	}
}

// ForgetClients deletes the receipts from before one time, and the ledgers that have had none since another.
func (e *Engine) ForgetClients(receiptsBefore, ledgersBefore time.Time) error {
	if err := expire(e, &e.system.receipts, receiptsBefore, func(c *Call, r receipt) error { return c.forgetThrough(r.Client, r.Seq) }); err != nil {
		return err
	}
	return expire(e, &e.system.ledgers, ledgersBefore, func(*Call, ledger) error { return nil })
}

// expire deletes the rows whose creation time is set and is before t, and calls after for each.
func expire[T any](e *Engine, table *system[T], t time.Time, after func(*Call, T) error) error {
	span := store.Interval{Start: value.Key(value.Number(1)), End: value.Key(value.Number(float64(t.UnixMilli())))}
	for {
		swept, err := e.transactFor(e.ctx, func(c *Call) (any, error) {
			rows, err := table.scan(c, table.ByCreation(), span, receiptSweep)
			for _, old := range rows {
				if err == nil {
					table.remove(c, old)
					err = after(c, old.row)
				}
			}
			return rows, err
		})
		rows, _ := swept.([]held[T])
		if err != nil || len(rows) < receiptSweep {
			return err
		}
		// Starting over would step across all that was just deleted.
		span.Start = value.Key(rows[len(rows)-1].stored.JSON.Member("_creationTime"))
	}
}
