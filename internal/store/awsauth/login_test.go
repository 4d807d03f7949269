package awsauth_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"cistern.dev/cistern/internal/secret"
	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/internal/store/awsauth"
	"cistern.dev/cistern/internal/store/awssecretsmanager"
	"cistern.dev/cistern/test/contract"
	simulator "cistern.dev/cistern/test/simulator/secretsmanager"
)

var db = store.Ref{Name: "db"}

func as(identity awsauth.Identity) store.Config {
	return awssecretsmanager.Config{Region: simulator.Region, Identity: identity}
}

func keys(id string) *awsauth.Keys {
	return &awsauth.Keys{ID: secret.New(id), Secret: secret.New("secret")}
}

func serve(t *testing.T) *simulator.Simulator {
	sim := simulator.Serve(t)
	sim.Put("db", "value")
	return sim
}

func TestKeysAndTheDefaultChainNeedNoCall(t *testing.T) {
	sim := serve(t)
	sim.SetKey("AKIATENANT", simulator.AllowAll)
	for _, identity := range []awsauth.Identity{{}, {Keys: keys("\ufeffAKIATENANT\r\n")}} {
		before := sim.Calls()
		reader, renewIn, err := contract.Login(t, as(identity), store.Env{})
		if err != nil || renewIn != 0 || sim.Calls() != before {
			t.Fatalf("the login made %d calls and gave %v, %v", sim.Calls()-before, renewIn, err)
		}
		contract.Reads(t, reader, db, "value")
	}
}

func TestNothingFallsBackToTheControllersIdentity(t *testing.T) {
	sim := serve(t)
	_, err := contract.Open(t, as(awsauth.Identity{Keys: keys("AKIAUNKNOWN")}), store.Env{}).Read(t.Context(), db)
	contract.Fails(t, err, store.Unauthenticated)

	_, _, err = contract.Login(t, as(awsauth.Identity{Keys: &awsauth.Keys{}}), store.Env{})
	contract.Fails(t, err, store.Invalid, "incomplete")

	const role = "arn:aws:iam::999999999999:role/theirs"
	reader, _, err := contract.Login(t, as(awsauth.Identity{Roles: []awsauth.Role{{ARN: role}}}), store.Env{})
	contract.Fails(t, err, store.Denied, role, "trust policy")
	before := sim.Calls()
	_, err = reader.Read(t.Context(), db)
	contract.Fails(t, err, store.Unauthenticated)
	if quota := reader.(store.QuotaLearner).Quota(); sim.Calls() != before || quota != "" {
		t.Errorf("after a failed login a read made %d calls, and the quota is %q", sim.Calls()-before, quota)
	}
}

func TestWebIdentityAndARoleChain(t *testing.T) {
	sim := serve(t)
	first := sim.SetRole("first", simulator.Role{Trusts: func(_ string, in url.Values) bool {
		return in.Get("WebIdentityToken") == "shop/reader for [sts.amazonaws.com]"
	}, Policy: simulator.AllowPrefix("nothing")})
	last := sim.SetRole("last", simulator.Role{Trusts: func(principal string, in url.Values) bool {
		return principal == first && in.Get("ExternalId") == "agreed" && in.Get("TransitiveTagKeys.member.1") == "team" &&
			in.Get("Tags.member.1.Key") == "team" && in.Get("Tags.member.1.Value") == "shop"
	}, Policy: simulator.AllowAll})
	config := as(awsauth.Identity{
		WebIdentity: &awsauth.WebIdentity{Account: store.ServiceAccount{Namespace: "shop", Name: "reader"}, RoleARN: first},
		Roles:       []awsauth.Role{{ARN: last, ExternalID: "agreed", SessionTags: map[string]string{"team": "shop"}, TransitiveTagKeys: []string{"team"}}},
	})
	reader := contract.Open(t, config, store.Env{Token: func(_ context.Context, a store.ServiceAccount, audiences []string) (secret.Value, error) {
		return secret.New(fmt.Sprintf("%s/%s for %v", a.Namespace, a.Name, audiences)), nil
	}})
	if quota := reader.(store.QuotaLearner).Quota(); quota != "secretsmanager/eu-west-1/"+simulator.Account {
		t.Errorf("the quota is %q", quota)
	}
	contract.Reads(t, reader, db, "value")

	spent, before := 0, sim.Calls()
	renewIn, err := reader.(store.Authenticator).Login(store.WithBudget(t.Context(), func(context.Context) error { spent++; return nil }))
	if err != nil || renewIn < 35*time.Minute || renewIn > 40*time.Minute || spent != 1 || sim.Calls()-before != 2 {
		t.Errorf("the login made %d calls, paid for %d more and gave %v, %v", sim.Calls()-before, spent, renewIn, err)
	}

	restore := sim.Fail(simulator.Throttling)
	_, err = reader.(store.Authenticator).Login(t.Context())
	contract.Fails(t, err, store.Throttled)
	restore()
	contract.Reads(t, reader, db, "value")
}

func TestOnlyALoginRefreshesTheControllersOwnRole(t *testing.T) {
	sim := serve(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", save(t, []byte("token")))
	t.Setenv("AWS_ROLE_ARN", sim.SetRole("controller", simulator.Role{Policy: simulator.AllowAll}))
	reader, renewIn, err := contract.Login(t, as(awsauth.Identity{}), store.Env{})
	if err != nil || renewIn == 0 {
		t.Fatalf("the login gave %v, %v", renewIn, err)
	}

	sim.ExpireSessions()
	_, err = reader.Read(t.Context(), db)
	contract.Fails(t, err, store.Unauthenticated, "expired")
	if _, err := reader.(store.Authenticator).Login(t.Context()); err != nil {
		t.Fatal(err)
	}
	contract.Reads(t, reader, db, "value")

	sim.Fail(simulator.Throttling)
	_, err = reader.(store.Authenticator).Login(t.Context())
	contract.Fails(t, err, store.Throttled)
	if n := sim.Calls(simulator.AssumeRoleWithWebIdentity); n != 3 {
		t.Errorf("three logins made %d calls", n)
	}
}

// The SDK's own STS client would ignore AWS_ENDPOINT_URL.
func TestTheDefaultChainCallsSTSThroughTheSession(t *testing.T) {
	sim := serve(t)
	role := sim.SetRole("controller", simulator.Role{Policy: simulator.AllowAll})
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	for _, profile := range []string{
		"web_identity_token_file = " + save(t, []byte("token")),
		"source_profile = base\n[profile base]\naws_secret_access_key = secret\naws_access_key_id = " + simulator.AccessKeyID,
	} {
		t.Setenv("AWS_CONFIG_FILE", save(t, []byte("[default]\nrole_arn = "+role+"\n"+profile)))
		contract.Reads(t, contract.Open(t, as(awsauth.Identity{}), store.Env{}), db, "value")

		_, _, err := contract.Login(t, as(awsauth.Identity{}), store.Env{Dial: func(context.Context, string, string) (net.Conn, error) {
			return nil, store.Errorf(store.Unavailable, "not dialling")
		}})
		contract.Fails(t, err, store.Unavailable, "not dialling")
	}
}

func TestAControllerWithoutCredentials(t *testing.T) {
	serve(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	_, _, err := contract.Login(t, as(awsauth.Identity{}), store.Env{})
	contract.Fails(t, err, store.Unauthenticated, "no AWS credentials")
}

func TestARegionCannotChooseTheHost(t *testing.T) {
	serve(t)
	t.Setenv("AWS_ENDPOINT_URL", "")
	t.Setenv("AWS_ENDPOINT_URL_SECRETS_MANAGER", "")
	t.Setenv("AWS_REGION", "")
	for _, region := range []string{"", "example.test/", "eu-west-1.example.test#", "x@example.test", "s3-us-west-2", "eu-west-", "EU-WEST-1", "eu-west-1\n"} {
		_, err := awssecretsmanager.Config{Region: region}.Open(store.Env{})
		contract.Fails(t, err, store.Invalid, "such as eu-west-1")
	}
	if proxy, _ := http.ProxyFromEnvironment(httptest.NewRequest(http.MethodGet, "https://amazonaws.com", nil)); proxy != nil {
		return // Dial would see only the proxy
	}
	for region, want := range map[string]string{
		"us-gov-west-1": "secretsmanager.us-gov-west-1.amazonaws.com:443",
		"cn-north-1":    "secretsmanager.cn-north-1.amazonaws.com.cn:443",
	} {
		reader := contract.Open(t, awssecretsmanager.Config{Region: region}, store.Env{Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			return nil, store.Errorf(store.Unavailable, "not dialling %s", address)
		}})
		_, err := reader.Read(t.Context(), db)
		contract.Fails(t, err, store.Unavailable, want)
	}
}

func TestTheOperatorsEndpointAndCABundle(t *testing.T) {
	sim := simulator.New()
	sim.Put("db", "value")
	server := httptest.NewTLSServer(sim)
	t.Cleanup(server.Close)
	simulator.Use(t, "")
	t.Setenv("AWS_ENDPOINT_URL_SECRETS_MANAGER", server.URL)
	t.Setenv("AWS_CA_BUNDLE", save(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	contract.Reads(t, contract.Open(t, as(awsauth.Identity{Keys: keys(simulator.AccessKeyID)}), store.Env{}), db, "value")
}

func TestAmbient(t *testing.T) {
	for name, c := range map[string]struct {
		identity awsauth.Identity
		want     bool
	}{
		"default chain":       {awsauth.Identity{}, true},
		"a role from there":   {awsauth.Identity{Roles: []awsauth.Role{{}}}, true},
		"the own account":     {awsauth.Identity{WebIdentity: &awsauth.WebIdentity{}}, true},
		"a named account":     {awsauth.Identity{WebIdentity: &awsauth.WebIdentity{Account: store.ServiceAccount{Name: "reader"}}}, false},
		"keys, even if empty": {awsauth.Identity{Keys: &awsauth.Keys{}}, false},
	} {
		if got := as(c.identity).Traits().Ambient; got != c.want {
			t.Errorf("%s: Ambient is %v", name, got)
		}
	}
}

func save(t *testing.T, content []byte) (path string) {
	path = filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
