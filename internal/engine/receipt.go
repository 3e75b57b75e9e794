package engine

import (
	"context"
	"strconv"
	"time"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/live"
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
	codeStale                  = "STALE_CLIENT"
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

// floor says that a client's receipts below Next may have been deleted. It is
// kept for good, or a very late resend could apply twice.
type floor struct {
	systemDoc
	Next int64 `json:"next"`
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
// client no longer needs its receipts up to ackedThrough.
func (e *Engine) Once(stamp wire.Stamp, ackedThrough int64, caller *live.Caller, run func(*commit.Tx) (any, error)) func(*commit.Tx) (any, error) {
	client := clientKey(stamp, caller)
	return func(tx *commit.Tx) (any, error) {
		if err := checkStamp(stamp); err != nil {
			return wire.Receipt{Verdict: wire.Failed, Failure: wire.FailureOf(err)}, nil
		}
		c := e.mutationCall(tx, e.System)
		// A duplicate that runs at the same time conflicts on this read, and then replays.
		known, low, err := c.verdict(client, stamp.Seq)
		if err != nil || known.Verdict != wire.Unknown {
			return known, err
		}
		if acked := min(ackedThrough, stamp.Seq-1); acked-low.row.Next >= receiptBatch {
			if err := c.raiseFloor(client, low, acked); err != nil {
				return nil, err
			}
		}
		savepoint := tx.Savepoint()
		returned, err := run(tx)
		if tx.Context.Err() != nil {
			return nil, context.Cause(tx.Context)
		}
		if isBuilding(err) {
			return nil, err
		}
		kept := receipt{systemDoc: e.newDoc(receiptID(client, stamp.Seq)), Client: client, Seq: stamp.Seq}
		told := wire.Receipt{Verdict: wire.Applied}
		if err != nil {
			tx.Rollback(savepoint)
			told = wire.Receipt{Verdict: wire.Failed, Failure: wire.FailureOf(err)}
			kept.Failure = &wire.Failure{Code: told.Failure.Code}
			kept.Failure.Text, _ = value.String(told.Failure.Text).Text() // mends broken UTF-8
			kept.Failure.Data = told.Failure.Data
		} else if told.Value, _ = returned.(value.JSON); len(told.Value) <= maxReceiptBytes {
			kept.Value = told.Value
		}
		change, err := e.system.receipts.put(c, held[receipt]{}, kept)
		if err != nil {
			return nil, err
		}
		tx.OnCommit = func(ts int64) { change.After.JSON = change.After.JSON.Set(value.Path{"ts"}, value.Number(float64(ts))) }
		return told, nil
	}
}

// Verdicts looks up the stamps in unsettled, and then forgets the receipts up to
// each stamp in acked. The outcome's value is a wire.Receipt for each unsettled one.
func (e *Engine) Verdicts(unsettled, acked []wire.Stamp, caller *live.Caller) func(*commit.Tx) (any, error) {
	return func(tx *commit.Tx) (_ any, err error) {
		c := e.mutationCall(tx, e.System)
		verdicts := make([]wire.Receipt, len(unsettled))
		for i, stamp := range unsettled {
			if verdicts[i], _, err = c.verdict(clientKey(stamp, caller), stamp.Seq); err != nil {
				return nil, err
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

func (c *Call) verdict(client string, seq int64) (known wire.Receipt, low held[floor], err error) {
	found, err := c.engine.system.receipts.get(c, receiptID(client, seq))
	switch r := found.row; {
	case err != nil:
		return known, low, err
	case r.Failure != nil:
		return wire.Receipt{Verdict: wire.Failed, Replayed: true, TS: r.TS, Failure: *r.Failure}, low, nil
	case found.exists():
		return wire.Receipt{Verdict: wire.Applied, Replayed: true, TS: r.TS, Value: r.Value}, low, nil
	}
	if low, err = c.engine.system.floors.get(c, client); seq < low.row.Next {
		return wire.Receipt{Verdict: wire.Stale, Failure: wire.Failure{Code: codeStale, Text: codeStale}}, low, err
	}
	return wire.Receipt{Verdict: wire.Unknown}, low, err
}

func (c *Call) forgetThrough(client string, seq int64) error {
	low, err := c.engine.system.floors.get(c, client)
	if err != nil || seq < low.row.Next {
		return err
	}
	return c.raiseFloor(client, low, seq)
}

// raiseFloor deletes receipts up to seq. Any that one sweep leaves are left to expire.
func (c *Call) raiseFloor(client string, low held[floor], seq int64) error {
	tables := &c.engine.system
	key := func(seq int64) string { return value.Key(value.String(client)) + value.Key(value.Number(float64(seq))) }
	rows, err := tables.receipts.scan(c, tables.receipts.ownIndex(), store.Interval{Start: key(low.row.Next), End: key(seq + 1)}, receiptSweep)
	if err != nil {
		return err
	}
	for _, row := range rows {
		tables.receipts.remove(c, row)
	}
	_, err = tables.floors.put(c, low, floor{systemDoc{ID: client}, seq + 1})
	return err
}

// expireReceipts deletes old receipts, now and every hour.
func (e *Engine) expireReceipts() {
	receipts := &e.system.receipts
	for {
		var swept int
		err := e.transact(e.ctx, func(c *Call) error {
			old := value.Key(value.Number(float64(time.Now().Add(-receiptLifetime).UnixMilli())))
			rows, err := receipts.scan(c, receipts.ByCreation(), store.Interval{End: old}, receiptSweep)
			for _, expired := range rows {
				if err == nil {
					receipts.remove(c, expired)
					err = c.forgetThrough(expired.row.Client, expired.row.Seq)
				}
			}
			swept = len(rows)
			return err
		})
		if err == nil && swept == receiptSweep {
			continue
		}
		select {
		case <-time.After(time.Hour):
		case <-e.ctx.Done():
			return
		}
	}
}
