package site

import (
	"net"
	"time"
)

// In a synctest bubble, setting a timer that is due already can crash the race
// detector. So a connection in memory takes a past deadline for the next instant.

type gentleListener struct{ net.Listener }

func (l gentleListener) Accept() (net.Conn, error) { return gentle(l.Listener.Accept()) }

func gentle(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return gentleConn{conn}, nil
}

type gentleConn struct{ net.Conn }

func (c gentleConn) SetDeadline(t time.Time) error      { return c.Conn.SetDeadline(ahead(t)) }
func (c gentleConn) SetReadDeadline(t time.Time) error  { return c.Conn.SetReadDeadline(ahead(t)) }
func (c gentleConn) SetWriteDeadline(t time.Time) error { return c.Conn.SetWriteDeadline(ahead(t)) }

func ahead(t time.Time) time.Time {
	if now := time.Now(); !t.IsZero() && !t.After(now) {
		return now.Add(time.Nanosecond)
	}
	return t
}
