package contract

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"cistern.dev/cistern/internal/store"
)

// list returns the entries with the case's prefix, and the number of pages.
func (s *suite) list() (entries map[string]store.Entry, pages int) {
	s.t.Helper()
	lister, prefix := s.reader.(store.Lister), s.name("")
	entries, seen := map[string]store.Entry{}, map[string]bool{}
	for token := ""; !seen[token]; pages++ {
		seen[token] = true
		var page store.Page
		s.paid("List", func(ctx context.Context) {
			var err error
			if page, err = lister.List(ctx, lister.Scope(prefix), token); err != nil {
				s.t.Fatalf("listing page %d: %v", pages+1, err)
			}
		})
		for _, entry := range page.Entries {
			if _, twice := entries[entry.Name]; twice {
				s.t.Errorf("%s is listed twice", entry.Name)
			}
			if strings.HasPrefix(entry.Name, prefix) {
				entries[entry.Name] = entry
			}
		}
		if token = page.Next; token != "" && seen[token] {
			s.t.Fatal("the listing goes round in a circle")
		}
	}
	return entries, pages
}

func (s *suite) listing() {
	_, lists := s.reader.(store.Lister)
	s.need(lists, "listing")
	var tags map[string]string
	if s.Tags {
		tags = map[string]string{"env": "prod"}
	}
	ref, traits := store.Ref{Name: s.name("listed")}, s.Config.Traits()
	for _, data := range []string{"first", "second"} {
		if s.live[ref.Name] {
			s.put(ref.Name, data, nil)
		} else {
			s.put(ref.Name, data, tags)
		}
		value := s.expect(ref, data)
		s.eventually(func() error {
			entries, _ := s.list()
			switch entry, listed := entries[ref.Name]; {
			case !listed || entry.Deleted || len(entries) != 1:
				return fmt.Errorf("the listing is %v, want only %s", entries, ref.Name)
			case traits.ListsTags && !maps.Equal(entry.Tags, tags):
				return fmt.Errorf("the listed tags are %v, want %v", entry.Tags, tags)
			case traits.ListsRevisions && (entry.Revision == "" || entry.Revision != value.Revision):
				return fmt.Errorf("the listed revision is %q, and the value's %q", entry.Revision, value.Revision)
			}
			return nil
		})
	}

	s.remove(ref.Name)
	s.expectFailure(ref, store.NotFound)
	if s.Tombstones {
		s.eventually(func() error {
			if entries, _ := s.list(); !entries[ref.Name].Deleted {
				return fmt.Errorf("no tombstone in %v", entries)
			}
			return nil
		})
	}
}

func (s *suite) paging() {
	_, lists := s.reader.(store.Lister)
	s.need(lists && s.PageSize > 0, "pages")
	for i := range s.PageSize + 3 {
		s.put(s.name(fmt.Sprintf("page-%04d", i)), "x", nil)
	}
	s.eventually(func() error {
		entries, pages := s.list()
		for name := range s.live {
			if _, listed := entries[name]; !listed {
				return fmt.Errorf("%s is not among the %d names on %d pages", name, len(entries), pages)
			}
		}
		if pages < 2 {
			return fmt.Errorf("%d names came on one page, so PageSize is wrong", len(entries))
		}
		return nil
	})
}
