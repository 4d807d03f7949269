package plan

import (
	"fmt"
	"strings"
	"testing"

	"cistern.dev/cistern/internal/secret"
)

func TestLay(t *testing.T) {
	file := func(path, data string) File { return File{Field: "f", Path: path, Data: secret.New(data)} }
	var many []File
	for i := range MaxVolumeFiles/2 + 1 {
		many = append(many, file(fmt.Sprint(i, "/x"), ""))
	}
	for name, c := range map[string]struct {
		files []File
		want  string
	}{
		"in order":            {[]File{file("b/c", "1"), file("a..b", ""), file("b/..d", "2")}, "a..b b/..d b/c"},
		"the same twice":      {[]File{file("a", "1"), file("a", "1")}, "a"},
		"two on one name":     {[]File{file("a", "1"), file("a", "2")}, `another file is called "a"`},
		"a file as a folder":  {[]File{file("a/b/c", "1"), file("a.x", ""), file("a", "2")}, `another file is called "a"`},
		"empty":               {nil, "never mounted empty"},
		"up":                  {[]File{file("a/../../b", "")}, "not a path within"},
		"absolute":            {[]File{file("/etc/passwd", "")}, "not a path within"},
		"the volume's link":   {[]File{file("..data", "")}, "not a path within"},
		"no name":             {[]File{file("", "")}, "not a path within"},
		"a zero byte":         {[]File{file("a\x00", "")}, "not a path within"},
		"a long name":         {[]File{file(strings.Repeat("x", 256), "")}, "shorten it"},
		"too many with dirs":  {many, "split it"},
		"too large by a byte": {[]File{file("a", strings.Repeat("x", MaxVolumeBytes)), file("b", "x")}, "split it"},
	} {
		volume := Volume{Arrange: func(Files, Values) (Layout, error) { return Layout{Files: c.files}, nil }}
		layout, err := volume.Lay(Files{}, nil)
		var paths []string
		for _, file := range layout.Files {
			paths = append(paths, file.Path)
		}
		if got := strings.Join(paths, " "); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}
