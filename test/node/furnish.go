//go:build linux

package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// dir holds the node's own files. It is in memory, and goes with the namespace.
const dir = "/run/node"

// kubeletSettings are the kernel settings that a kubelet changes unless it finds
// these values. It is shown files that hold them.
var kubeletSettings = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// furnish makes fresh namespaces fit for a node.
func furnish() error {
	if os.Getpid() != 1 {
		return fmt.Errorf("%s is set outside a node's namespaces; unset it", roleVariable)
	}
	for _, step := range []func() error{mountFileSystems, shieldKernel, mountCgroups, shareMounts, connect} {
		if err := step(); err != nil {
			return err
		}
	}
	return errors.Join(unix.Sethostname([]byte(Name)), os.Setenv("TMPDIR", dir))
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	return nil
}

// mountFileSystems first cuts the mounts off from the host's, and then covers the
// folders in which a node's programs write without being asked.
func mountFileSystems() error {
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	err := mount("proc", "/proc", "proc", 0, "")
	for _, folder := range []string{"/run", "/var/lib", "/var/log"} {
		err = errors.Join(err, mount("tmpfs", folder, "tmpfs", 0, "mode=0755"))
	}
	if err != nil {
		return err
	}
	return os.Mkdir(dir, 0o755)
}

// shieldKernel leaves only the settings of the node's own network writable.
func shieldKernel() error {
	err := errors.Join(
		mount("sysfs", "/sys", "sysfs", 0, ""),
		mount("", "/sys", "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""),
		mount("/proc/sys/net", "/proc/sys/net", "", unix.MS_BIND, ""),
		mount("/proc/sys", "/proc/sys", "", unix.MS_BIND|unix.MS_REC, ""),
		mount("", "/proc/sys", "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""))
	for setting, value := range kubeletSettings {
		shown := file(filepath.Base(setting))
		err = errors.Join(err, os.WriteFile(shown, []byte(value+"\n"), 0o644), mount(shown, "/proc/sys/"+setting, "", unix.MS_BIND, ""))
	}
	return err
}

// shareMounts lets a CSI plugin's mounts reach the kubelet and other pods. Since
// the mounts were private, they have no peer on the host.
func shareMounts() error { return mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") }

// connect gives the node its address. No route leads out of the namespace.
func connect() error {
	return errors.Join(
		run("ip", "link", "set", "lo", "up"),
		run("ip", "address", "add", address+"/32", "dev", "lo"))
}

func file(name string) string { return filepath.Join(dir, name) }
