package rollout

import (
	"testing"
	"time"
)

// ledgerV1 is what the first release keeps on a workload whose restart has failed, and is due again.
const ledgerV1 = `{"seen":{"SecretBundle/db":{"epoch":"DQ_zRec-","mac":"YOFhZavVMEKVYAlQkJON"}},` +
	`"due":{"for":["SecretBundle/db"],"origins":["mdnunDN-","sT2L22LL"],"first":"2026-01-02T03:06:05Z","last":"2026-01-02T03:07:05Z"},` +
	`"rolling":{"for":["SecretBundle/db"],"origins":["mdnunDN-","sT2L22LL"],"since":"2026-01-02T03:05:05Z","failed":true}}`

func withLedger(text string) *workload {
	w := &workload{}
	w.Annotations = map[string]string{"cistern.dev/restart-state": text}
	return w
}

func TestLedgerOfTheFirstReleaseOpensWhole(t *testing.T) {
	k := key("0123456789abcdef0123456789abcdef")
	output := Output{Source: "SecretBundle/db", UID: "uid", Digest: [32]byte{1}, Origins: []string{"db"}}
	at := func(minutes int) time.Time {
		return time.Date(2026, 1, 2, 3, 4+minutes, 5, 0, time.UTC)
	}
	made := ledger{}.seeing(output.Source, k.fingerprint(output)).owing(k.cause(output), at(0)).starting(at(1))
	made.Rolling.Failed = true
	made = made.owing(k.cause(output), at(2)).owing(k.cause(output), at(3))
	for name, l := range map[string]ledger{"read": readLedger(withLedger(ledgerV1)), "made anew": made} {
		if text := l.text(); text == nil || *text != ledgerV1 {
			t.Errorf("%s, it is %+v, due %+v, rolling %+v", name, l.Seen, l.Due, l.Rolling)
		}
	}
}
