// Package report is what a probe tells of its pod.
package report

import "io/fs"

// A Report is the view from inside a container.
type Report struct {
	User int
	// Password is the variable PASSWORD.
	Password string

	FileSystem string
	ReadOnly   bool
	Files      map[string]File
	// History has each set of files that was seen since the start, as "a=1 b=2".
	History []string
}

// A File is one that the probe could read.
type File struct {
	Mode  fs.FileMode
	Group uint32
}
