package eddysql

// Option changes how one statement runs. It is passed among the arguments.
type Option interface{ apply(*run) }

// ScanLimit is the [Option] that bounds how many rows a statement may examine. An
// index lookup counts as one more. The default is a million.
type ScanLimit int

const defaultScanLimit = 1_000_000

func (n ScanLimit) apply(r *run) { r.scanLimit = int(n) }
