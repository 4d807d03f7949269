package schema

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// This file runs the little of CEL that Cistern's own rules are written in: CEL's
// library would add megabytes to every controller. A test compiles each rule.

// An expression gives nil where CEL would fail, which is false wherever it counts.
type expression func(scope) any

type scope map[string]any

// compiled holds each rule's expression.
var compiled sync.Map

func evaluate(rule string, self any) (bool, error) {
	known, ok := compiled.Load(rule)
	if !ok {
		whole, err := compile(rule)
		if err != nil {
			return false, err
		}
		known, _ = compiled.LoadOrStore(rule, whole)
	}
	return known.(expression)(scope{"self": self}) == true, nil
}

func compile(rule string) (expression, error) {
	p := &parser{tokens: regexp.MustCompile(`'[^'\\]*'|\w+|&&|\|\||[=!<>]=|\S`).FindAllString(rule, -1)}
	whole := p.binary(0)
	if p.lost || len(p.tokens) > 0 {
		return nil, fmt.Errorf("cannot run the rule %s", rule)
	}
	return whole, nil
}

type parser struct {
	tokens []string
	// lost says that it has met what it does not know.
	lost bool
}

func (p *parser) next() (token string) {
	if p.lost = p.lost || len(p.tokens) == 0; !p.lost {
		token, p.tokens = p.tokens[0], p.tokens[1:]
	}
	return token
}

func (p *parser) take(tokens ...string) string {
	if p.lost || len(p.tokens) == 0 || !slices.Contains(tokens, p.tokens[0]) {
		return ""
	}
	return p.next()
}

// binary parses the operators of one level of precedence, and all that bind tighter.
func (p *parser) binary(level int) expression {
	levels := [][]string{{"||"}, {"&&"}, {"==", "!=", "<=", ">=", "in"}}
	if level == len(levels) {
		return p.unary()
	}
	whole := p.binary(level + 1)
	for {
		operator := p.take(levels[level]...)
		if operator == "" {
			return whole
		}
		left, right := whole, p.binary(level+1)
		whole = func(s scope) any { return apply(operator, left(s), right(s)) }
	}
}

func apply(operator string, a, b any) bool {
	x, isNumber := a.(int64)
	y, _ := b.(int64)
	switch list, _ := b.([]any); operator {
	case "||":
		return a == true || b == true
	case "&&":
		return a == true && b == true
	case "in":
		return slices.Contains(list, a)
	case "<=":
		return isNumber && x <= y
	case ">=":
		return isNumber && x >= y
	}
	return (a == b) == (operator == "==")
}

func (p *parser) unary() expression {
	if p.take("!") != "" {
		inner := p.unary()
		return func(s scope) any { return inner(s) != true }
	}
	whole := p.primary()
	for p.take(".") != "" {
		parent, name := whole, p.next()
		if p.take("(") != "" {
			whole = p.method(parent, name)
			continue
		}
		whole = func(s scope) any {
			object, _ := parent(s).(map[string]any)
			return object[name]
		}
	}
	return whole
}

// list parses up to a closing bracket, and needs count entries unless that is negative.
func (p *parser) list(closing string, count int) (entries []expression) {
	for !p.lost && p.take(closing) == "" {
		entries = append(entries, p.binary(0))
		p.take(",")
	}
	if count >= 0 && len(entries) != count {
		p.lost = true
		return make([]expression, count)
	}
	return entries
}

func (p *parser) primary() expression {
	token := p.next()
	switch number, err := strconv.ParseInt(token, 10, 64); {
	case err == nil:
		return func(scope) any { return number }
	case strings.HasPrefix(token, "'"):
		return func(scope) any { return strings.Trim(token, "'") }
	case token == "(":
		return p.list(")", 1)[0]
	case token == "[":
		entries := p.list("]", -1)
		return func(s scope) any {
			list := make([]any, len(entries))
			for i, entry := range entries {
				list[i] = entry(s)
			}
			return list
		}
	case p.take("(") != "":
		return p.function(token, p.list(")", 1)[0])
	}
	p.lost = p.lost || token == "true" || token == "false"
	return func(s scope) any { return s[token] }
}

func (p *parser) function(name string, argument expression) expression {
	if name == "has" {
		return func(s scope) any { return argument(s) != nil }
	}
	p.lost = p.lost || name != "duration"
	return func(s scope) any {
		length, _ := time.ParseDuration(fmt.Sprint(argument(s))) // none is too short for any rule
		return int64(length)
	}
}

func (p *parser) method(receiver expression, name string) expression {
	switch name {
	case "size":
		p.list(")", 0)
		return func(s scope) any {
			list, _ := receiver(s).([]any)
			return int64(len(list))
		}
	case "matches":
		pattern, err := regexp.Compile(strings.Trim(p.next(), "'"))
		p.list(")", 0)
		p.lost = p.lost || err != nil
		return func(s scope) any { return pattern.MatchString(fmt.Sprint(cmp.Or(receiver(s), any("")))) }
	}
	variable := p.next()
	p.lost = p.lost || p.take(",") == "" || !slices.Contains([]string{"all", "exists_one", "filter"}, name)
	test := p.list(")", 1)[0]
	return func(s scope) any {
		list, _ := receiver(s).([]any)
		inner := maps.Clone(s)
		passed := slices.DeleteFunc(slices.Clone(list), func(entry any) bool {
			inner[variable] = entry
			return test(inner) != true
		})
		return map[string]any{"all": len(passed) == len(list), "exists_one": len(passed) == 1, "filter": passed}[name]
	}
}
