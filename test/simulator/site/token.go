package site

import (
	"context"
	"crypto/rsa"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"cistern.dev/cistern/internal/secret"
	"cistern.dev/cistern/internal/store"
)

// Subject is what a service account's tokens call it.
func Subject(namespace, name string) string { return "system:serviceaccount:" + namespace + ":" + name }

// Token is for store.Env, in tests without an API server.
func Token(_ context.Context, account store.ServiceAccount, audiences []string) (secret.Value, error) {
	claims := jwt.RegisteredClaims{Subject: Subject(account.Namespace, account.Name), Audience: audiences, ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour))}
	token, err := jwt.NewWithClaims(jwt.SigningMethodES256, claims).SignedString(authority().Key)
	return secret.New(token), err
}

// SubjectOf returns whose token this is, or "" if it has expired or is for
// another audience. The simulators know no cluster's keys, so the signature is
// not checked.
func SubjectOf(token, audience string) string {
	var claims jwt.RegisteredClaims
	_, _, err := jwt.NewParser().ParseUnverified(token, &claims)
	if err != nil || !slices.Contains(claims.Audience, audience) || claims.ExpiresAt == nil || claims.ExpiresAt.Before(time.Now()) {
		return ""
	}
	return claims.Subject
}

// SignedBy reports whether key signed an assertion that is valid for audience.
func SignedBy(assertion string, key *rsa.PublicKey, audience string) bool {
	_, err := jwt.Parse(assertion, func(*jwt.Token) (any, error) { return key, nil }, jwt.WithAudience(audience), jwt.WithExpirationRequired())
	return err == nil
}
