package gcpsecretmanager

import (
	"strings"
	"testing"

	"cistern.dev/cistern/internal/secret"
	"cistern.dev/cistern/internal/store"
)

// What is read is what was named, in the store's project unless the name says another.
func FuzzName(f *testing.F) {
	for _, text := range []string{"db", "projects/example.com:p/secrets/db/versions/2", "projects/p/locations/l/secrets/db", "../other/secrets/db", "projects//secrets/db"} {
		f.Add(text, "", "")
		f.Add(text, "2", "l")
	}
	f.Fuzz(func(t *testing.T, text, version, location string) {
		home := Name{Project: "home", Location: location}
		name, err := resolve(store.Ref{Name: text, Version: version}, home)
		if err != nil {
			return
		}
		if !strings.Contains(text, "/") {
			text = home.parent() + "/secrets/" + text
		}
		named := text == name.secret() && name.Version == version || text == name.secret()+"/versions/"+name.Version && (version == "" || version == name.Version)
		if !named || name.Location != location || strings.Contains(name.Project+name.Secret+name.Version, "/") {
			t.Errorf("got %+v", name)
		}
	})
}

// No part of a key is quoted, and a token endpoint that is not Google's is declared.
func FuzzKey(f *testing.F) {
	f.Add(`{"type": "service_account", "client_email": "e", "private_key": "hunter2", "project_id": "p", "token_uri": "https://example.org/token"}`)
	f.Add("\ufeff" + `{"type": "authorized_user", "refresh_token": "hunter2", "token_uri": "https://oauth2.googleapis.com/token"}`)
	f.Add(`{"type": "hunter2"}`)
	f.Fuzz(func(t *testing.T, file string) {
		config := Config{Key: secret.New(file)}
		traits := config.Traits()
		parsed, err := parseKey(config.Key)
		if err != nil && strings.Contains(err.Error(), "hunter") || traits.Ambient != (file == "") {
			t.Errorf("got %+v, %v", traits, err)
		}
		host, _, _ := strings.Cut(strings.TrimPrefix(parsed.TokenURI, "https://"), "/")
		if parsed.TokenURI != "" && len(traits.Endpoints) == 0 && !strings.HasSuffix(host, ".googleapis.com") && host != "accounts.google.com" {
			t.Errorf("%q is not declared", parsed.TokenURI)
		}
	})
}
