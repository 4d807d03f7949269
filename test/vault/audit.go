package vault

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Counts are the requests in Vault's audit log, without those of the root token.
type Counts struct {
	// Reads and Lists are of secrets and their metadata.
	Reads, Lists int
	// Logins are through an auth method. Renewals are of tokens, and Lookups of tokens and mounts.
	Logins, Renewals, Lookups int
}

// Since returns what was added after an earlier count.
func (c Counts) Since(earlier Counts) Counts {
	return Counts{
		c.Reads - earlier.Reads, c.Lists - earlier.Lists,
		c.Logins - earlier.Logins, c.Renewals - earlier.Renewals, c.Lookups - earlier.Lookups,
	}
}

func (s *Server) auditLog() string { return filepath.Join(s.dir, "audit.log") }

// Counts reads the audit log. Vault writes a request there before it answers.
func (s *Server) Counts() (Counts, error) {
	log, err := os.Open(s.auditLog())
	if err != nil {
		return Counts{}, err
	}
	defer log.Close()

	var counts Counts
	for decoder := json.NewDecoder(log); ; {
		var entry struct {
			Type    string
			Auth    struct{ Policies []string }
			Request struct{ Operation, Path string }
		}
		switch err := decoder.Decode(&entry); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF): // a line is being written
			return counts, nil
		case err != nil:
			return Counts{}, err
		case entry.Type == "request" && !slices.Contains(entry.Auth.Policies, "root"):
			counts.add(entry.Request.Operation, entry.Request.Path)
		}
	}
}

func (c *Counts) add(operation, path string) {
	switch {
	case path == "auth/token/renew-self":
		c.Renewals++
	case path == "auth/token/lookup-self", strings.HasPrefix(path, "sys/internal/ui/mounts/"):
		c.Lookups++
	case strings.HasPrefix(path, "auth/") && strings.Contains(path, "/login"):
		c.Logins++
	case operation == "read":
		c.Reads++
	case operation == "list":
		c.Lists++
	}
}
