// Package eddy is a reactive database. An application declares tables, and writes
// queries and mutations as Go functions. Clients subscribe to queries, and Eddy
// keeps every result current at a cost that follows what each write changes.
//
// Declare everything on an [App], with [NewTable], [Query] and [Mutation], and
// then [App.Open] a [DB]. Call its functions in process through the handles that
// the declarations return, or serve them with package server or package cli.
//
// A query either reads rows into Go values, and is run again when what it read
// changes, or returns a [View], which Eddy maintains row by row with no run at
// all. Both are always correct, and both reach clients as small differences.
//
// Mutations take effect as if run one at a time, and are on disk before anyone
// hears of them. One may be run more than once, so side effects belong in an
// [Action], which a mutation can schedule.
package eddy
