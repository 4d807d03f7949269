// Package secret holds the value type, which prints as redacted.
package secret

import (
	"fmt"
	"io"
	"log/slog"
)

const redacted = "[redacted]"

// A Value is an immutable run of secret bytes. Formatting, logging and
// marshalling all show a placeholder; only Text and Bytes reveal it.
// The zero Value is empty.
type Value struct {
	// A pointer, because fmt ignores the methods of unexported fields and
	// would print a string held by one.
	text *string
}

// New returns a Value with a copy of b.
func New[T ~string | ~[]byte](b T) Value {
	if len(b) == 0 {
		return Value{}
	}
	text := string(b)
	return Value{&text}
}

// Text reveals the value. It need not be valid UTF-8.
func (v Value) Text() string {
	if v.text == nil {
		return ""
	}
	return *v.text
}

// Bytes reveals a copy of the value, which is never nil.
func (v Value) Bytes() []byte { return []byte(v.Text()) }

// Len returns the number of bytes.
func (v Value) Len() int { return len(v.Text()) }

// IsZero reports whether the value is empty.
func (v Value) IsZero() bool { return v.text == nil }

// Equal reports whether both hold the same bytes.
func (v Value) Equal(other Value) bool { return v.Text() == other.Text() }

// Format hides the value from every fmt verb.
func (Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// LogValue hides the value from slog.
func (Value) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalText hides the value from encoders.
func (Value) MarshalText() ([]byte, error) { return []byte(redacted), nil }
