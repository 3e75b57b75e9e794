// Package pgtest runs private Postgres servers for tests and the benchmark, and puts
// faults between them and their clients. It never uses a server that it did not start,
// and none outlives the process that started it, however that ends.
//
// It takes Postgres from the folder that $POSTGRES_BIN names, else from PATH, else from
// where Debian installs it. It works on Unix only.
package pgtest
