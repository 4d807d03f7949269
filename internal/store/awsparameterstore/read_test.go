package awsparameterstore_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/internal/store/awsparameterstore"
	"cistern.dev/cistern/test/contract"
	"cistern.dev/cistern/test/moto"
)

const arnPrefix = "arn:aws:ssm:" + region + ":" + moto.Account + ":parameter"

func open(t *testing.T) store.Reader {
	return contract.Open(t, awsparameterstore.Config{Region: region}, store.Env{})
}

func TestTypesVersionsLabelsAndARNs(t *testing.T) {
	client, _, _ := onMoto(t)
	put(t, client, types.ParameterTypeString, "flat", "plain", nil)
	put(t, client, types.ParameterTypeStringList, "/kinds/list", "a,b, c", nil)
	put(t, client, types.ParameterTypeSecureString, "/kinds/db", "old", map[string]string{"env": "prod"})
	if _, err := client.LabelParameterVersion(t.Context(), &ssm.LabelParameterVersionInput{Name: new("/kinds/db"), Labels: []string{"stable"}}); err != nil {
		t.Fatal(err)
	}
	put(t, client, types.ParameterTypeSecureString, "/kinds/db", "new", nil)
	reader := open(t)

	want := map[string]string{
		"flat": "plain", "/kinds/list": "a,b, c", "/kinds/db": "new", "/kinds/db:1": "old", "/kinds/db:stable": "old", arnPrefix + "/kinds/db": "new",
	}
	var names []string
	for name, value := range want {
		contract.Reads(t, reader, store.Ref{Name: name}, value)
		names = append(names, name)
	}
	results, err := reader.(store.Batcher).ReadBatch(t.Context(), names)
	if err != nil {
		t.Fatal(err)
	}
	for i, result := range results {
		if result.Value.Data.Text() != want[names[i]] {
			t.Errorf("in a batch %s gave %q, %v", names[i], result.Value.Data.Text(), result.Err)
		}
	}

	contract.Reads(t, reader, store.Ref{Name: "/kinds/db", Version: "stable"}, "old")
	contract.Reads(t, reader, store.Ref{Name: arnPrefix + "/kinds/db", Version: "1"}, "old")
	contract.Reads(t, reader, store.Ref{Name: "/kinds/db:1", Metadata: true}, `{"env":"prod"}`)
	_, err = reader.Read(t.Context(), store.Ref{Name: "/kinds/db:1", Version: "2"})
	contract.Fails(t, err, store.Invalid, "only one")
}

// moto leaves Selector out, which AWS documents.
func TestABatchTellsVersionsApartBySelector(t *testing.T) {
	_, _, front := onMoto(t)
	front.Answer(http.StatusOK, `{"Parameters": [{"Name": "/db", "Value": "new"}, {"Name": "/db", "Selector": ":1", "Value": "old"}]}`)
	results, err := open(t).(store.Batcher).ReadBatch(t.Context(), []string{"/db:1", "/db"})
	if err != nil || results[0].Value.Data.Text() != "old" || results[1].Value.Data.Text() != "new" || front.Requests() != 1 {
		t.Errorf("%d requests gave %v, %v", front.Requests(), results, err)
	}
}

func TestListingByPathWhenDescribingIsDenied(t *testing.T) {
	client, rights, front := onMoto(t)
	var want []string
	for i := range 12 {
		want = append(want, fmt.Sprintf("/tree/shop/deep/%02d", i))
		put(t, client, types.ParameterTypeString, want[i], "x", nil)
	}
	put(t, client, types.ParameterTypeString, "/tree/other/x", "x", nil)
	lister := open(t).(store.Lister)

	for _, round := range []struct {
		denied   string
		requests int
	}{{"nothing", 2}, {"DescribeParameters", 3}, {"DescribeParameters", 2}} {
		rights.denied.Store(&round.denied)
		before, got := front.Requests(), []string{}
		for token, more := "", true; more; more = token != "" {
			page, err := lister.List(t.Context(), lister.Scope("/tree/shop/d"), token)
			if err != nil {
				t.Fatal(err)
			}
			for _, entry := range page.Entries {
				got = append(got, entry.Name)
			}
			token = page.Next
		}
		if slices.Sort(got); !slices.Equal(got, want) || front.Requests()-before != round.requests {
			t.Errorf("%+v: %d requests listed %v", round, front.Requests()-before, got)
		}
	}

	rights.denied.Store(new("AmazonSSM"))
	_, err := lister.List(t.Context(), "", "")
	contract.Fails(t, err, store.Denied, "ssm:GetParametersByPath")
}
