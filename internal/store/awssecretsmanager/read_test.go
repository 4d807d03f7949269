package awssecretsmanager_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/internal/store/awssecretsmanager"
	"cistern.dev/cistern/test/contract"
	simulator "cistern.dev/cistern/test/simulator/secretsmanager"
)

func open(t *testing.T) store.Reader {
	return contract.Open(t, awssecretsmanager.Config{Region: simulator.Region}, store.Env{})
}

func TestNamesAndVersions(t *testing.T) {
	sim := simulator.Serve(t)
	old := sim.Put("shop/db", "old")
	sim.Put("shop/db", "new")
	arn, reader := sim.ARN("shop/db"), open(t)

	for ref, want := range map[store.Ref]string{
		{Name: arn}:                               "new",
		{Name: arn[:len(arn)-7]}:                  "new",
		{Name: "shop/db", Version: "AWSCURRENT"}:  "new",
		{Name: "shop/db", Version: "AWSPREVIOUS"}: "old",
		{Name: "shop/db", Version: old}:           "old",
		{Name: arn, Version: "uuid/" + old}:       "old",
	} {
		contract.Reads(t, reader, ref, want)
	}
	_, err := reader.Read(t.Context(), store.Ref{Name: "shop/db", Version: "AWSPENDING"})
	contract.Fails(t, err, store.NotFound)
}

func TestAnARNOfElsewhereIsRefusedWithoutACall(t *testing.T) {
	sim, reader := simulator.Serve(t), open(t)
	for _, name := range []string{
		"arn:aws:secretsmanager:us-east-1:123456789012:secret:db-AbCdEf",
		"arn:aws:secretsmanager:example.test/:123456789012:secret:db-AbCdEf",
		"arn:aws:ssm:eu-west-1:123456789012:parameter/db",
		"arn:nonsense",
	} {
		_, err := reader.Read(t.Context(), store.Ref{Name: name})
		contract.Fails(t, err, store.Invalid, "ARN")
		results, err := reader.(store.Batcher).ReadBatch(t.Context(), []string{name})
		if err != nil {
			t.Fatal(err)
		}
		contract.Fails(t, results[0].Err, store.Invalid, "ARN")
	}
	if sim.Calls() != 0 {
		t.Errorf("made %d calls", sim.Calls())
	}
}

func TestBatchKeepsNamesakesOfTwoAccountsApart(t *testing.T) {
	const (
		own     = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-AbCdEf"
		foreign = "arn:aws:secretsmanager:eu-west-1:999999999999:secret:db-GhIjKl"
	)
	front := contract.NewFront(t, nil)
	simulator.Use(t, front.URL)
	front.Answer(http.StatusOK, fmt.Sprintf(`{"SecretValues": [
		{"ARN": %q, "Name": "db", "SecretString": "own"}, {"ARN": %q, "Name": "db", "SecretString": "foreign"}]}`, own, foreign))
	reader := open(t)

	for _, arn := range []string{foreign, foreign[:len(foreign)-7]} {
		results, err := reader.(store.Batcher).ReadBatch(t.Context(), []string{arn, "db"})
		if err != nil || results[0].Value.Data.Text() != "foreign" || results[1].Value.Data.Text() != "own" {
			t.Errorf("got %v, %v", results, err)
		}
	}
	if got := reader.(store.QuotaLearner).Quota(); got != "secretsmanager/eu-west-1/123456789012" {
		t.Errorf("the quota is %q", got)
	}
}

func TestBatchReadsWhatItCannotPlaceAlone(t *testing.T) {
	sim := simulator.Serve(t)
	sim.Put("db", "value")
	// Without its random end, this secret's ARN is the full one of db.
	arn := sim.ARN("db")
	lookalike := arn[strings.LastIndex(arn, ":")+1:]
	sim.Put(lookalike, "other")
	spent := 0
	ctx := store.WithBudget(t.Context(), func(context.Context) error { spent++; return nil })

	results, err := open(t).(store.Batcher).ReadBatch(ctx, []string{arn, lookalike})
	if err != nil || results[0].Value.Data.Text() != "value" || results[1].Value.Data.Text() != "other" {
		t.Errorf("got %v, %v", results, err)
	}
	if alone := sim.Calls(simulator.GetSecretValue); alone != 2 || spent != 2 {
		t.Errorf("read %d alone and paid for %d", alone, spent)
	}
}

func TestAnIdentityThatMayOnlyRead(t *testing.T) {
	sim := simulator.Serve(t)
	sim.Put("db", "value")
	sim.SetKey(simulator.AccessKeyID, func(operation, _ string) bool { return operation == simulator.GetSecretValue })
	reader := open(t)

	_, err := reader.(store.Batcher).ReadBatch(t.Context(), []string{"db"})
	contract.Fails(t, err, store.Denied, "secretsmanager:BatchGetSecretValue")
	_, err = reader.(store.Lister).List(t.Context(), "", "")
	contract.Fails(t, err, store.Denied, "secretsmanager:ListSecrets")
	contract.Reads(t, reader, store.Ref{Name: "db"}, "value")
}

func TestTheQuotaIsLearnedFromNamesAlone(t *testing.T) {
	sim := simulator.Serve(t)
	sim.Put("db", "value")
	reader := open(t)
	for _, step := range [][2]string{{sim.ARN("db"), ""}, {"db", "secretsmanager/eu-west-1/123456789012"}} {
		contract.Reads(t, reader, store.Ref{Name: step[0]}, "value")
		if got := reader.(store.QuotaLearner).Quota(); got != step[1] {
			t.Errorf("after reading %s the quota is %q, want %q", step[0], got, step[1])
		}
	}
}

func TestWhatAnswersMean(t *testing.T) {
	front := contract.NewFront(t, nil)
	simulator.Use(t, front.URL)
	reader := open(t)
	for _, c := range []struct {
		status int
		body   string
		want   store.Failure
		words  string
	}{
		{400, `{"__type": "InvalidRequestException", "Message": "The secret is managed by another service."}`, store.Invalid, "malformed"},
		{400, `{"__type": "AccessDeniedException", "Message": "Access to KMS is not allowed"}`, store.Denied, "kms:Decrypt"},
		{400, `{"__type": "DecryptionFailure"}`, store.Denied, "KMS key"},
		{400, `{"__type": "UnrecognizedClientException"}`, store.Unauthenticated, "access key"},
		{404, `<html>Not Found</html>`, store.Unavailable, "404"},
		{403, `<html>Blocked by the proxy</html>`, store.Unavailable, "403"},
		{429, ``, store.Throttled, "throttling"},
		{200, `{}`, store.Unavailable, "answer"},
	} {
		front.Answer(c.status, c.body)
		for _, metadata := range []bool{false, true} {
			_, err := reader.Read(t.Context(), store.Ref{Name: "db", Metadata: metadata})
			contract.Fails(t, err, c.want, c.words)
		}
	}
}

func TestTheSimulatorLagsHidesAndThrottles(t *testing.T) {
	sim := simulator.Serve(t)
	sim.Put("db", "value")
	reader := open(t)
	listed := func() int {
		page, err := reader.(store.Lister).List(t.Context(), "", "")
		if err != nil {
			t.Fatal(err)
		}
		return len(page.Entries)
	}

	sim.Lag(time.Hour)
	lagging := listed()
	sim.Lag(0)
	plain := listed()
	sim.Hide("db")
	if hidden := listed(); lagging != 0 || plain != 1 || hidden != 0 {
		t.Errorf("listed %d with lag, %d without and %d when hidden", lagging, plain, hidden)
	}
	contract.Reads(t, reader, store.Ref{Name: "db"}, "value")

	sim.Limit(0, simulator.GetSecretValue)
	_, err := reader.Read(t.Context(), store.Ref{Name: "db"})
	contract.Fails(t, err, store.Throttled)
	if sim.Throttled() != 1 {
		t.Errorf("%d calls were throttled", sim.Throttled())
	}
}
