// Probe stands in for an application. Given a folder, it reads it again and again,
// and tells over HTTP what it finds. Given none, it is a pod's pause container.
package main

import (
	"context"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"cistern.dev/cistern/test/e2e/probe/report"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	if len(os.Args) > 1 {
		w := &watcher{folder: os.Args[1]}
		w.look() // before the pod can be ready
		go func() {
			for range time.Tick(50 * time.Millisecond) {
				w.look()
			}
		}()
		go func() { log.Fatal(http.ListenAndServe(":8080", w)) }()
	}
	<-ctx.Done()
}

type watcher struct {
	folder string

	mu      sync.Mutex
	files   map[string]report.File
	history []string
}

// look reads one set of files, as an application should: through ..data.
func (w *watcher) look() {
	set, _ := filepath.EvalSymlinks(filepath.Join(w.folder, "..data"))
	entries, _ := os.ReadDir(set) // what cannot be read shows as an empty set
	files := map[string]report.File{}
	var contents []string
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(set, entry.Name()))
		// By its own name too, as most applications would.
		info, statErr := os.Stat(filepath.Join(w.folder, entry.Name()))
		if err != nil || statErr != nil {
			contents = append(contents, entry.Name()+" is unreadable")
			continue
		}
		files[entry.Name()] = report.File{Mode: info.Mode(), Group: info.Sys().(*syscall.Stat_t).Gid}
		contents = append(contents, entry.Name()+"="+string(content))
	}
	seen := strings.Join(contents, " ")

	w.mu.Lock()
	defer w.mu.Unlock()
	w.files = files
	w.history = slices.Compact(append(w.history, seen))
}

func (w *watcher) ServeHTTP(response http.ResponseWriter, _ *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	found := report.Report{User: os.Getuid(), Password: os.Getenv("PASSWORD"), Files: w.files, History: w.history}
	mounts, _ := os.ReadFile("/proc/self/mounts")
	for line := range strings.Lines(string(mounts)) {
		if fields := strings.Fields(line); fields[1] == w.folder {
			found.FileSystem, found.ReadOnly = fields[2], strings.HasPrefix(fields[3], "ro,")
		}
	}
	_ = json.NewEncoder(response).Encode(found) // the asker may have gone
}
