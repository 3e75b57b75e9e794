package eddypg

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/eddy/eddy/internal/store"
)

//go:embed schema.sql
var schema string

// format is that of schema.sql.
const format = 1

// meta is what Postgres says of the database in it.
type meta struct {
	secret []byte
	// first and last are the ends of the log.
	first int64
	last  store.Position
}

func readMeta(ctx context.Context, db interface {
	QueryRow(context.Context, string, ...any) pgx.Row
}) (*meta, error) {
	m := new(meta)
	return m, db.QueryRow(ctx, `SELECT secret, (SELECT min(ts) FROM eddy.log), ts, mark FROM eddy.meta, eddy.log ORDER BY ts DESC LIMIT 1`).
		Scan(&m.secret, &m.first, &m.last.TS, &m.last.Mark)
}

// setUp calls use in a transaction, with nil if Postgres holds no database yet. In
// that case, other nodes wait for it.
func setUp(ctx context.Context, conn *pgx.Conn, use func(pgx.Tx, *meta) error) error {
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		exists := func() (found bool, err error) {
			err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = ('eddy', 'meta'))`).Scan(&found)
			return found, err
		}
		found, err := exists()
		if err == nil && !found {
			if _, err = tx.Exec(ctx, `SET LOCAL synchronous_commit = on; SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(1701078137, 0)`); err == nil {
				found, err = exists()
			}
		}
		if err != nil {
			return err
		} else if !found {
			return use(tx, nil)
		}
		var stored int
		if err := tx.QueryRow(ctx, `SELECT format FROM eddy.meta`).Scan(&stored); err != nil {
			return err
		} else if stored != format {
			return final{fmt.Errorf("the database in Postgres has format %d, and this version of Eddy reads format %d; upgrade Eddy", stored, format)}
		}
		m, err := readMeta(ctx, tx)
		if err != nil {
			return err
		}
		return use(tx, m)
	})
}

// create makes the tables of a database that begins at a position.
func create(ctx context.Context, tx pgx.Tx, secret []byte, at store.Position) error {
	// IF NOT EXISTS would need the right to create, even where an owner has made the schema.
	_, err := tx.Exec(ctx, `DO $$ BEGIN IF to_regnamespace('eddy') IS NULL THEN CREATE SCHEMA eddy; END IF; END $$;`+schema)
	if err == nil {
		_, err = tx.Exec(ctx, `WITH m AS (INSERT INTO eddy.meta VALUES ($1, $2)) INSERT INTO eddy.log (ts, mark, follows) VALUES ($3, $4, 0)`,
			format, secret, at.TS, at.Mark)
	}
	return err
}
