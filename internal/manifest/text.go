package manifest

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const largestFile = 64 << 20

// readText gives UTF-8 with Unix line ends, whichever way it was saved.
func readText(from io.Reader) (string, *Finding) {
	content, err := io.ReadAll(io.LimitReader(from, largestFile+1))
	switch {
	case err != nil:
		return "", faultAt(0, "", "it cannot be read: %v", err)
	case len(content) > largestFile:
		return "", faultAt(0, "split it", "it is larger than %d MiB", largestFile>>20)
	}
	if order := byteOrder(content); order != nil {
		if len(content)%2 != 0 {
			return "", faultAt(0, "save it again", "it is UTF-16, and cut off")
		}
		units := make([]uint16, len(content)/2)
		for i := range units {
			units[i] = order.Uint16(content[2*i:])
		}
		content = []byte(string(utf16.Decode(units)))
	}
	text := strings.ReplaceAll(strings.ReplaceAll(string(content), "\r\n", "\n"), "\r", "\n")
	// Files that were joined have a byte order mark each, and DOS ends one with Ctrl-Z.
	text = strings.ReplaceAll(strings.TrimLeft(text, "\ufeff"), "\n\ufeff", "\n")
	text = strings.TrimSuffix(text, "\x1a")
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", faultAt(number, "save the file as UTF-8", "this line is neither UTF-8 nor UTF-16")
		}
	}
	return text, nil
}

// byteOrder is nil unless content is UTF-16. Without a mark, that shows in the
// zero byte beside a first character of ASCII.
func byteOrder(content []byte) binary.ByteOrder {
	switch {
	case len(content) < 2:
	case bytes.HasPrefix(content, []byte{0xff, 0xfe}), content[0] != 0 && content[1] == 0:
		return binary.LittleEndian
	case bytes.HasPrefix(content, []byte{0xfe, 0xff}), content[0] == 0 && content[1] != 0:
		return binary.BigEndian
	}
	return nil
}
