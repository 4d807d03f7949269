package store

import (
	"bytes"
	"encoding/json"
	"maps"

	"cistern.dev/cistern/internal/secret"
)

// Described returns the answer to a Ref with Metadata: the tags, also as a JSON
// object.
func Described(tags map[string]string) Value {
	if tags == nil {
		tags = map[string]string{}
	}
	return Value{Data: JSON(tags), Tags: tags}
}

// JSON encodes plain data, and leaves <, > and & as they are.
func JSON[T any](data T) secret.Value {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(data) // plain data always encodes
	return secret.New(bytes.TrimSpace(text.Bytes()))
}

// SameContent reports whether a consumer could not tell the two apart.
func (v Value) SameContent(other Value) bool {
	return v.Data.Equal(other.Data) &&
		maps.EqualFunc(v.Fields, other.Fields, secret.Value.Equal) &&
		maps.Equal(v.Tags, other.Tags)
}

// Annotated is Described for a store that has annotations beside its tags. The
// JSON object holds one object of "annotations" and one of "labels".
func Annotated(labels, annotations map[string]string) Value {
	value := Described(labels)
	value.Data = secret.New(`{"annotations":` + Described(annotations).Data.Text() + `,"labels":` + value.Data.Text() + `}`)
	return value
}
