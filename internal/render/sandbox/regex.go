package sandbox

import (
	"errors"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

const maxPattern = 4096

var errPattern = errors.New("the pattern is no regular expression in RE2 syntax")

// compile also returns the work of matching one byte.
func (b *Box) compile(pattern string) (*regexp.Regexp, int, error) {
	if len(pattern) > maxPattern {
		return nil, 0, errWork
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, 0, errPattern
	}
	states := statesOf(tree)
	if err := b.Spend(product(states+len(pattern), 8*itemWork)); err != nil {
		return nil, 0, err
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, 0, errPattern
	}
	return compiled, product(1+states/2, 1+compiled.NumSubexp()/16), nil
}

// statesOf estimates the size of a pattern's program, with its repeats written out.
func statesOf(tree *syntax.Regexp) int {
	states := 1
	if tree.Op == syntax.OpLiteral {
		states = len(tree.Rune)
	}
	for _, part := range tree.Sub {
		states += product(statesOf(part), max(tree.Min, tree.Max, 1))
	}
	return states
}

// once readies a pattern for one search of text.
func (b *Box) once(pattern, text string) (*regexp.Regexp, error) {
	compiled, perByte, err := b.compile(pattern)
	if err != nil {
		return nil, err
	}
	return compiled, b.Spend(product(perByte, len(text)))
}

// all readies a pattern for finding every match, each of which makes perMatch
// bytes. Every search may read to the end of text, so they are first tried out
// through a reader that counts.
func (b *Box) all(pattern, text string, perMatch int) (*regexp.Regexp, error) {
	compiled, perByte, err := b.compile(pattern)
	if err != nil {
		return nil, err
	}
	// A later search starts one character early, for ^ and \b to see.
	tree, _ := syntax.Parse(pattern, syntax.Perl)
	later, err := regexp.Compile(`(?s:.)(?:` + tree.String() + `)`)
	if err != nil {
		return nil, errPattern
	}
	for search, start := compiled, 0; ; search = later {
		match := search.FindReaderIndex(&countingReader{strings.NewReader(text[start:]), b, perByte})
		if err := b.Spend(perMatch + 2*itemWork); err != nil || match == nil {
			return compiled, err
		}
		_, last := utf8.DecodeLastRuneInString(text[:start+match[1]])
		next := start + match[1] - last
		if _, first := utf8.DecodeRuneInString(text[start:]); search == later && next <= start {
			next = start + first // the match was empty
		}
		start = next
	}
}

// countingReader ends early when the work is spent.
type countingReader struct {
	text    *strings.Reader
	box     *Box
	perByte int
}

func (r *countingReader) ReadRune() (rune, int, error) {
	if r.box.Spend(r.perByte) != nil {
		return 0, 0, io.EOF
	}
	return r.text.ReadRune()
}

func regexMatch(t *Template, pattern, text string) (bool, error) {
	compiled, err := t.box.once(pattern, text)
	return err == nil && compiled.MatchString(text), err
}

func regexFind(t *Template, pattern, text string) (string, error) {
	compiled, err := t.box.once(pattern, text)
	if err != nil {
		return "", err
	}
	return compiled.FindString(text), nil
}

func regexFindAll(t *Template, pattern, text string, n int) ([]string, error) {
	compiled, err := t.box.all(pattern, text, itemWork)
	if err != nil {
		return nil, err
	}
	return compiled.FindAllString(text, n), nil
}

func regexSplit(t *Template, pattern, text string, n int) ([]string, error) {
	compiled, err := t.box.all(pattern, text, itemWork)
	if err != nil {
		return nil, err
	}
	return compiled.Split(text, n), nil
}

func regexReplaceAll(t *Template, pattern, text, replacement string) (string, error) {
	compiled, err := t.box.all(pattern, text, len(replacement))
	if err == nil {
		err = t.box.Spend(product(strings.Count(replacement, "$"), len(text)))
	}
	if err != nil {
		return "", err
	}
	return compiled.ReplaceAllString(text, replacement), nil
}

func regexReplaceAllLiteral(t *Template, pattern, text, replacement string) (string, error) {
	return regexReplaceAll(t, pattern, text, strings.ReplaceAll(replacement, "$", "$$"))
}
