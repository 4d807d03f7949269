package wire

import (
	"encoding/binary"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
)

func frame(body string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func receive[M Message](sent []byte, limit uint32) (M, error) {
	near, far := net.Pipe()
	defer near.Close()
	go func() {
		_, _ = far.Write(sent)
		_ = far.Close()
	}()
	return Receive[M](NewConn(near, limit))
}

// The text is the contract between releases: a newer one may only add to it.
func TestReceivesANewerRelease(t *testing.T) {
	update, err := receive[Update](frame(`{"ids":[7],"files":[{"path":"a/b","mode":256,"data":"AP8=","owner":1}],"digest":"d","later":true}`), 200)
	if err != nil || update.IDs[0] != 7 || update.Digest != "d" {
		t.Fatal(update, err)
	}
	if file := update.Files[0]; file.Path != "a/b" || file.Mode != 0o400 || string(file.Data) != "\x00\xff" {
		t.Error(file)
	}
}

func TestRefusesBadMessages(t *testing.T) {
	for want, sent := range map[string][]byte{
		"the limit is 200": []byte("GET / HTTP/1.1\r\n"),
		"EOF":              frame(`{"digest":"hunter"}`)[:15],
		"malformed":        frame(`{"ids":[12345.678]}`),
	} {
		if _, err := receive[Update](sent, 200); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "12345") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSilenceEndsAStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := net.Pipe()
		conn := NewConn(near, MaxUpdate)
		_, readErr := Receive[Update](conn)
		if err := Send(conn, Request{}); !errors.Is(readErr, os.ErrDeadlineExceeded) || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error(readErr, err)
		}
	})
}
