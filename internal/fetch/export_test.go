package fetch

// SkipPages counts pages as listed in each listing under way, and returns how many.
func (f *Fetcher) SkipPages(pages int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.sessions {
		for _, it := range s.items {
			if it.listing {
				it.catalog.pages += pages
			}
		}
	}
	return pages
}
