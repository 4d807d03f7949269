//go:build e2e && linux

package node

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// endingVariable makes the test binary a guest that litters, and then ends as it says.
const endingVariable = "GUEST_ENDING"

func TestMain(m *testing.M) {
	if ending := os.Getenv(endingVariable); ending != "" {
		os.Exit(Isolate(func() int { return guest(ending) }))
	}
	os.Exit(m.Run())
}

// guest leaves what a node would: a mount, a cgroup, and in that a frozen process
// of a session of its own. Each has the name that is its argument.
func guest(ending string) int {
	name := os.Args[1]
	folder, cgroup := filepath.Join("/var/lib", name), filepath.Join(cgroupRoot, "freezer", name)
	daemon := &exec.Cmd{Path: "/bin/sleep", Args: []string{name, "600"}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	err := errors.Join(checkShield(), os.Mkdir(folder, 0o755), mount(name, folder, "tmpfs", 0, ""), os.Mkdir(cgroup, 0o755), daemon.Start())
	if err == nil {
		err = errors.Join(
			os.WriteFile(filepath.Join(cgroup, "cgroup.procs"), fmt.Append(nil, daemon.Process.Pid), 0),
			os.WriteFile(filepath.Join(cgroup, "freezer.state"), []byte("FROZEN"), 0))
	}
	fmt.Printf("%q\n", fmt.Sprint(err))
	switch ending {
	case "success":
		return 0
	case "failure":
		return 7
	case "panic":
		panic("as asked")
	}
	time.Sleep(time.Minute)
	return 0
}

// checkShield writes nothing: it asks what could be written.
func checkShield() (err error) {
	for _, setting := range []string{"/proc/sys/vm/swappiness", "/proc/sys/kernel/pid_max", "/sys/kernel"} {
		var mounted unix.Statfs_t
		if unix.Statfs(setting, &mounted) != nil || mounted.Flags&unix.ST_RDONLY == 0 {
			err = errors.Join(err, fmt.Errorf("%s is not read-only", setting))
		}
	}
	for setting := range kubeletSettings {
		var mounted unix.Statfs_t
		if unix.Statfs("/proc/sys/"+setting, &mounted) != nil || mounted.Type != unix.TMPFS_MAGIC {
			err = errors.Join(err, fmt.Errorf("%s is the kernel's own", setting))
		}
	}
	interfaces, _ := net.Interfaces()
	for _, found := range interfaces {
		if found.Flags&net.FlagUp != 0 && found.Flags&net.FlagLoopback == 0 {
			err = errors.Join(err, fmt.Errorf("%s leads out", found.Name))
		}
	}
	return err
}

func TestNothingIsLeft(t *testing.T) {
	for ending, want := range map[string]struct {
		signal syscall.Signal
		code   int
	}{
		"success": {}, "failure": {code: 7}, "panic": {code: 2},
		"interrupt": {syscall.SIGINT, 1}, "hangup": {syscall.SIGHUP, 1}, "kill": {syscall.SIGKILL, -1},
	} {
		t.Run(ending, func(t *testing.T) {
			name := fmt.Sprint("litter-", ending, "-", os.Getpid())
			before := nodeCgroups(t)
			caller := exec.CommandContext(t.Context(), "/proc/self/exe", name)
			caller.Env = append(os.Environ(), endingVariable+"="+ending)
			caller.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			var complaints strings.Builder
			caller.Stderr = &complaints
			output, err := caller.StdoutPipe()
			if err := errors.Join(err, caller.Start()); err != nil {
				t.Fatal(err)
			}
			if line, _ := bufio.NewReader(output).ReadString('\n'); line != "\"<nil>\"\n" {
				_ = caller.Wait()
				t.Fatalf("the guest says: %s%s", line, &complaints)
			}
			if want.signal != 0 {
				if len(processesNamed(name)) != 1 || nodeCgroups(t) <= before {
					t.Error("the test cannot see what it looks for")
				}
				_ = syscall.Kill(-caller.Process.Pid, want.signal) // to the group, as a terminal does
			}
			_ = caller.Wait() // also for the warden, which holds the same pipes

			if code := caller.ProcessState.ExitCode(); code != want.code {
				t.Errorf("exit code %d, want %d: %s", code, want.code, &complaints)
			}
			if left := processesNamed(name); len(left) > 0 {
				t.Errorf("processes are left: %v", left)
			}
			if mounts, _ := os.ReadFile("/proc/self/mounts"); strings.Contains(string(mounts), name) {
				t.Error("a mount is left")
			}
			if _, err := os.Stat(filepath.Join("/var/lib", name)); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("a folder is left: %v", err)
			}
			if after := nodeCgroups(t); after > before {
				t.Errorf("%d cgroups are left", after-before)
			}
		})
	}
}

func processesNamed(name string) (found []string) {
	all, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range all {
		if arguments, _ := os.ReadFile(path); strings.HasPrefix(string(arguments), name+"\x00") {
			found = append(found, path)
		}
	}
	return found
}

func nodeCgroups(t *testing.T) (count int) {
	all, err := hierarchies()
	if err != nil {
		t.Fatal(err)
	}
	for _, h := range all {
		found, _ := filepath.Glob(filepath.Join(h.mountPoint(), h.own, "cistern-node-*"))
		count += len(found)
	}
	return count
}

func TestStartOutsideIsolate(t *testing.T) {
	if _, err := Start(); err == nil || !strings.Contains(err.Error(), "inside Isolate") {
		t.Errorf("got %v", err)
	}
}
