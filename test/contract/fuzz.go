package contract

import "flag"

// InFuzzWorker tells a TestMain that this process only tries a fuzzer's inputs,
// and needs no server. There is one such process for each core.
func InFuzzWorker() bool {
	flag.Parse()
	return flag.Lookup("test.fuzzworker").Value.String() == "true"
}
