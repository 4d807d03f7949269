//go:build linux

package node

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// roleVariable tells a copy of the program which part of Isolate it plays.
const roleVariable = "CISTERN_NODE_ROLE"

// Isolate runs the program again in namespaces of its own, calls main there, and
// returns its exit code. It must be the first thing that the program does.
//
// The copy that calls main is the first process of a PID namespace. However it
// ends, the kernel ends every other process there, and with them go the mounts
// and the network: nothing is ever looked up to be killed or unmounted. Only
// cgroups outlive their users, so a warden stands between the caller and that
// copy, and removes them even if the caller is killed.
func Isolate(main func() int) int {
	var code int
	var err error
	switch os.Getenv(roleVariable) {
	case "":
		code, err = call()
	case "warden":
		code, err = guard()
	default:
		if err = furnish(); err == nil {
			code = main()
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "node:", err)
		return 1
	}
	return code
}

func call() (code int, err error) {
	if os.Geteuid() != 0 {
		return 0, errors.New("a node needs root; without it, use a kind cluster: make e2e KIND=<its name>")
	}
	stop := stopSignals()
	warden := again("warden", &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM})
	if err := warden.Start(); err != nil {
		return 0, err
	}
	return wait(warden, stop, syscall.SIGTERM), nil
}

func guard() (code int, err error) {
	stop := stopSignals()
	groups, err := makeCgroups()
	defer func() { err = errors.Join(err, groups.remove()) }()
	if err != nil {
		return 0, err
	}
	first := again("first", &syscall.SysProcAttr{
		Setsid: true, Pdeathsig: syscall.SIGKILL,
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET |
			syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC | syscall.CLONE_NEWCGROUP,
	})
	// A cgroup namespace has its root where its maker is.
	if err := groups.within(first.Start); err != nil {
		if first.Process != nil {
			_ = first.Process.Kill()
			_ = first.Wait()
		}
		return 0, err
	}
	go func() {
		for range time.Tick(time.Second) {
			if isEnding(first.Process.Pid) {
				groups.thaw()
			}
		}
	}()
	return wait(first, stop, syscall.SIGKILL), nil
}

// isEnding reports whether a process has let go of its memory. The first of a
// namespace then stays until the others are gone, which a frozen one never is.
func isEnding(pid int) bool {
	arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return len(arguments) == 0
}

func stopSignals() <-chan os.Signal {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	return stop
}

// again returns the command that runs this program once more.
func again(role string, attributes *syscall.SysProcAttr) *exec.Cmd {
	runtime.LockOSThread() // Pdeathsig follows the thread that starts a process
	return &exec.Cmd{
		Path: "/proc/self/exe", Args: os.Args, Env: append(os.Environ(), roleVariable+"="+role),
		Stdout: os.Stdout, Stderr: os.Stderr, SysProcAttr: attributes,
	}
}

// wait returns a child's exit code, and answers a stop by sending it a signal.
func wait(child *exec.Cmd, stop <-chan os.Signal, answer syscall.Signal) int {
	go func() {
		<-stop
		_ = child.Process.Signal(answer) // it may have ended
	}()
	_ = child.Wait() // the state tells
	if !child.ProcessState.Exited() {
		return 1
	}
	return child.ProcessState.ExitCode()
}
