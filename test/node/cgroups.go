//go:build linux

package node

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cistern.dev/cistern/test/programs"
)

const cgroupRoot = "/sys/fs/cgroup"

// A hierarchy is one tree of cgroup v1.
type hierarchy struct {
	// controllers are its mount options, such as cpu,cpuacct or name=systemd.
	controllers string
	// own is this process's cgroup in it.
	own string
}

func (h hierarchy) mountPoint() string {
	return filepath.Join(cgroupRoot, strings.TrimPrefix(h.controllers, "name="))
}

func (h hierarchy) has(controller string) bool {
	return slices.Contains(strings.Split(h.controllers, ","), controller)
}

func hierarchies() ([]hierarchy, error) {
	table, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var all []hierarchy
	for line := range strings.Lines(string(table)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 && fields[1] != "" {
			all = append(all, hierarchy{controllers: fields[1], own: fields[2]})
		}
	}
	if !slices.ContainsFunc(all, func(h hierarchy) bool { return h.has("memory") }) {
		return nil, errors.New("a node needs cgroup v1; without it, use a kind cluster: make e2e KIND=<its name>")
	}
	return all, nil
}

// cgroups are the node's folders, one in each hierarchy. Each lies below the
// cgroup of its maker, whose limits therefore hold for the node too.
type cgroups []string

// makeCgroups returns what it made, also with an error.
func makeCgroups() (made cgroups, err error) {
	all, err := hierarchies()
	if err != nil {
		return nil, err
	}
	name := "cistern-node-" + strings.ToLower(rand.Text()[:8])
	for _, h := range all {
		dir := filepath.Join(h.mountPoint(), h.own, name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return made, err
		}
		made = append(made, dir)
		if h.has("cpuset") { // it starts with no CPU and no memory
			err = errors.Join(inherit(dir, "cpuset.cpus"), inherit(dir, "cpuset.mems"))
		}
		if h.has("cpu") { // else all its programs together weigh as much as one thread outside
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, "cpu.shares"), []byte("4096"), 0))
		}
		if err != nil {
			return made, err
		}
	}
	return made, nil
}

func inherit(dir, setting string) error {
	value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), setting))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, setting), value, 0)
}

// within calls f with this process in the cgroups.
func (c cgroups) within(f func() error) (err error) {
	join := func(dir string) error { return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte("0"), 0) }
	for _, dir := range c {
		if err := join(dir); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, join(filepath.Dir(dir))) }()
	}
	return f()
}

// remove waits for the kernel to let go of processes that have just ended.
func (c cgroups) remove() (err error) {
	for _, dir := range c {
		err = errors.Join(err, programs.Await(30*time.Second, func() error { return removeCgroup(dir) }))
	}
	return err
}

func removeCgroup(top string) error {
	var dirs []string
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return err
	})
	for _, dir := range slices.Backward(dirs) {
		err = errors.Join(err, os.Remove(dir))
	}
	return err
}

// thaw lets processes die that runc had frozen, as it does to change their limits.
func (c cgroups) thaw() {
	for _, top := range c {
		_ = filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error {
			if filepath.Base(path) == "freezer.state" {
				_ = os.WriteFile(path, []byte("THAWED"), 0) // the cgroup may have just gone
			}
			return nil
		})
	}
}

// mountCgroups shows the node's own cgroups as the roots of their hierarchies.
func mountCgroups() error {
	all, err := hierarchies()
	if err != nil {
		return err
	}
	if err := mount("tmpfs", cgroupRoot, "tmpfs", 0, "mode=0755"); err != nil {
		return err
	}
	for _, h := range all {
		if h.own != "/" {
			return fmt.Errorf("the hierarchy %s is not in a namespace", h.controllers)
		}
		if err := os.Mkdir(h.mountPoint(), 0o755); err != nil {
			return err
		}
		if err := mount("cgroup", h.mountPoint(), "cgroup", unix.MS_NOSUID|unix.MS_NODEV, h.controllers); err != nil {
			return err
		}
	}
	return nil
}
