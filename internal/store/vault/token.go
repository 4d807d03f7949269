package vault

import (
	"context"
	"net/http"
	"strings"
	"time"

	"cistern.dev/cistern/internal/secret"
	"cistern.dev/cistern/internal/store"
)

const lookUpSelf = "auth/token/lookup-self"

// A token is what requests are made with. It is never changed.
type token struct {
	text secret.Value
	// lease is how long it had to live when it was obtained. Zero is for ever.
	lease     time.Duration
	renewable bool
	// knowsItself is set if its policies let it look itself up.
	knowsItself bool
}

func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

func errBadToken() error {
	return store.Errorf(store.Unauthenticated, "Vault does not accept the token: it is wrong, revoked or expired")
}

// adopt checks the Config's own token, and learns when to renew it.
func (r *reader) adopt(ctx context.Context) (*token, error) {
	given := &token{text: secret.New(trimmed(r.config.Auth.Secret))}
	got, err := send(ctx, r.logins, request{path: lookUpSelf, token: given.text})
	switch {
	case err != nil:
		return nil, err
	// This is how Vault words a denial by policy. The token may still read.
	case got.refuses(http.StatusForbidden) && got.says("1 error occurred"):
		return given, nil
	case got.refuses(http.StatusForbidden), got.refuses(http.StatusUnauthorized):
		return nil, errBadToken()
	}
	var self struct {
		TTL       int64
		Renewable bool
	}
	if err := got.decode(&self); err != nil {
		return nil, err
	}
	given.knowsItself = true
	if self.Renewable {
		given.renewable, given.lease = true, seconds(max(1, self.TTL))
	}
	return given, nil
}

// seconds caps a lease, so that no number of a server's overflows.
func seconds(n int64) time.Duration {
	const year = 365 * 24 * 60 * 60
	return time.Duration(min(max(n, 0), year)) * time.Second
}

func (r *reader) renew(ctx context.Context, old *token) (lease time.Duration, err error) {
	got, err := send(ctx, r.logins, request{path: "auth/token/renew-self", body: map[string]string{}, token: old.text})
	switch {
	case err != nil:
		return 0, err
	case got.status != http.StatusOK:
		return 0, got.trouble()
	case got.Auth.Seconds <= 0:
		return 0, errUnusable()
	}
	return seconds(got.Auth.Seconds), nil
}

// refusal tells a dead token from a policy that denies. Both give a 403, and
// only newer servers say which it is: otherwise the token is asked about itself.
func (r *reader) refusal(ctx context.Context, as *token, got answer, capability, path string) error {
	if got.status == http.StatusUnauthorized || got.says("invalid token") {
		return errBadToken()
	}
	if as.knowsItself {
		if err := store.Spend(ctx); err != nil {
			return store.AsError(err)
		}
		switch self, err := send(ctx, r.logins, request{path: lookUpSelf, token: as.text}); {
		case err != nil:
			return err
		case self.refuses(http.StatusForbidden):
			return errBadToken()
		case self.status != http.StatusOK:
			return self.trouble()
		}
	}
	return store.Errorf(store.Denied, "Vault denied the request; check the mount, and grant %s on %.300q in a policy", capability, path)
}
