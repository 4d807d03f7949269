// Package plainyaml reads YAML that nobody has vouched for, at a cost in
// proportion to its length.
//
// Decoding with the library has no such bound: aliases multiply a text, and each
// key of a map is compared with every other, with a message for each pair that is equal.
package plainyaml

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxDepth = 100
	// Aliases may make a text maxGrowth times as long, and spare bytes longer.
	maxGrowth, spare = 16, 64 << 10
)

var (
	errDepth   = fmt.Errorf("it is nested more than %d deep", maxDepth)
	errAliases = fmt.Errorf("its aliases make it more than %d times as long", maxGrowth)
)

// Parse returns the root of the first document, or nil if there is none. An error
// may quote the text.
func Parse(text string) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(document.Content) == 0 {
		return nil, nil
	}
	if err := measure(document.Content[0], 0, new(maxGrowth*len(text)+spare)); err != nil {
		return nil, err
	}
	return document.Content[0], nil
}

// measure takes a node's length, with its aliases written out, from room.
func measure(node *yaml.Node, depth int, room *int) error {
	node = Resolve(node)
	if *room -= 1 + len(node.Value); *room < 0 {
		return errAliases
	}
	if depth >= maxDepth && node.Kind != yaml.ScalarNode {
		return errDepth
	}
	for _, child := range node.Content {
		if err := measure(child, depth+1, room); err != nil {
			return err
		}
	}
	return nil
}

// Resolve returns what an alias stands for, and any other node as it is.
func Resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// IsNull is also true of a node that is absent.
func IsNull(node *yaml.Node) bool { return node == nil || node.ShortTag() == "!!null" }

// Text returns a scalar as it is written, and "" for null.
func Text(node *yaml.Node) (text string, ok bool) {
	ok = Resolve(node).Kind == yaml.ScalarNode && node.Decode(&text) == nil
	return text, ok
}

// Members returns those of a map that came from Parse, with its merge keys applied
// and its aliases resolved. Null has none. It fails for anything but a map with each name once.
func Members(node *yaml.Node) (members map[string]*yaml.Node, ok bool) {
	members = map[string]*yaml.Node{}
	return members, IsNull(node) || gather(Resolve(node), members)
}

// gather adds the members that are not there yet, a map's own before those it merges.
func gather(node *yaml.Node, members map[string]*yaml.Node) bool {
	if node.Kind != yaml.MappingNode {
		return false
	}
	var merged []*yaml.Node
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := Resolve(pair[0]), Resolve(pair[1])
		switch isMerge := key.Value == "<<" && pair[0].Tag == "!!merge"; {
		case key.Kind != yaml.ScalarNode || seen[key.Value]:
			return false
		case isMerge && value.Kind == yaml.SequenceNode:
			merged = value.Content
		case isMerge:
			merged = pair[1:]
		case members[key.Value] == nil:
			members[key.Value] = value
		}
		seen[key.Value] = true
	}
	return !slices.ContainsFunc(merged, func(other *yaml.Node) bool { return !gather(Resolve(other), members) })
}
