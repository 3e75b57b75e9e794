package eddypg

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

// listen keeps a connection open for notifications, which only say when to look.
func (l *log) listen(ctx context.Context) {
	own := link{config: l.link.config}
	for ctx.Err() == nil {
		if own.exec(ctx, callTime, `LISTEN eddy`) == nil {
			_ = own.use(ctx, 0, func(ctx context.Context, conn *pgx.Conn) (err error) { // polling goes on meanwhile
				for err == nil {
					err = conn.PgConn().WaitForNotification(ctx)
				}
				return err
			})
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

// notified takes the timestamp of a new entry, or nothing for a new broadcast.
func (l *log) notified(payload string, grown func(ts int64)) {
	if ts, err := strconv.ParseInt(payload, 10, 64); err == nil {
		grown(ts)
	} else {
		l.relay.bell.Ring()
	}
}

// The log is trimmed this often, to what a node needs that has been away for keepTime.
const trimTime, keepTime = time.Minute, 10 * time.Minute

func (l *log) trim(ctx context.Context) {
	own := link{config: l.link.config}
	for {
		var err error
		if ts := l.loading.Load(); ts != 0 { // a load that takes long will need the log from where it began
			err = own.exec(ctx, callTime, `UPDATE eddy.log SET made = now() WHERE ts = $1`, ts)
		}
		if err == nil {
			err = own.exec(ctx, keepTime, `SELECT eddy.trim(make_interval(secs => $1))`, keepTime.Seconds())
		}
		if own.close(); err != nil && ctx.Err() == nil {
			l.logger.Warn("trimming the log failed", "error", err)
		}
		select {
		case <-time.After(trimTime):
		case <-ctx.Done():
			return
		}
	}
}
